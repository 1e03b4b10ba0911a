"""Which latent grids a download file has, and how wide its decoder is."""

import math
from dataclasses import replace

from shadenet.codec.compact.plan import SMALL, decoded_levels, parse_layout
from shadenet.codec.settings import Request
from shadenet.errors import InputError
from shadenet.formats.ntex.contents import Contents, Network
from shadenet.spec.priced import GROUP, PricedPyramid
from shadenet.spec.pyramid import MAX_BITS, LatentGrid

DEFAULT_LAYOUT = "2x8x8m+4x8x8m+8x8x8b+16x8x8b"
LAYOUTS = (6.0, "2x16x8m+4x16x8b+8x16x8b"), (1.2, DEFAULT_LAYOUT), (0, "2x4x8m+4x4x8m+8x4x8b+16x4x8b")
"""The fewest bits for each texel at which a file gets these grids. Too few features put a ceiling on the quality."""
DECODERS = (400_000, (64, 48, 32)), (150_000, (32, 32)), (0, (16, 16))
"""The fewest bits in all at which a file gets these hidden layers."""
PERIOD = 8


def parse_grids(layout: str) -> tuple[LatentGrid, ...]:
    """Return the grids of a layout. Raise `InputError` unless a download file can be trained with them."""
    grids = parse_layout(DEFAULT_LAYOUT if layout.strip().lower() == "default" else layout)
    if any(grid.bits != MAX_BITS or grid.features % GROUP for grid in grids):
        raise InputError(
            f"{layout!r} is not a download layout. Every grid has {MAX_BITS} bits and a multiple of {GROUP} features, "
            f"as in {DEFAULT_LAYOUT}."
        )
    return PricedPyramid((1, 1), 1, grids).grids


def network(raw: Contents, bits: float, request: Request) -> Network:
    """Return the network for a file whose latents and decoder will take about so many bits."""
    # A library shares a shader only if the decoder does not follow each file's size.
    decoders = [widths for least, widths in DECODERS if bits >= least or request.layout]
    layout = request.layout or next(layout for least, layout in LAYOUTS if bits >= least * raw.texels)
    if not request.layout and bits >= DECODERS[0][0] and layout == LAYOUTS[-1][1]:
        # Features that stay empty cost only weights, which a large file can afford.
        layout = DEFAULT_LAYOUT
    grids, limit = parse_grids(layout), SMALL if request.decoder == "small" else math.inf
    for widths in decoders:
        found = Network(max(1, decoded_levels(raw)), grids, PERIOD, widths)
        if replace(raw, network=found).model.multiply_adds <= limit:
            return found
    raise InputError(f"This layout needs over {SMALL:,} multiply-adds. Choose fewer features, or the default decoder.")
