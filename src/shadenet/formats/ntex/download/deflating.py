"""From a compact file to a download file."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadenet.errors import InputError
from shadenet.formats.ntex.bits import Bytes
from shadenet.formats.ntex.download import layout
from shadenet.formats.ntex.download.arrays import Array, decoder_halves, groups_of
from shadenet.formats.ntex.download.bit_writer import BitWriter
from shadenet.formats.ntex.download.codebooks import EMPTY, Codebook, Counts, extra_bits, fit_codebook
from shadenet.formats.ntex.download.encoding import TILE_BYTES, TILE_CODES, Deflater
from shadenet.formats.ntex.download.fitting import copying_model, linear_model
from shadenet.formats.ntex.download.inflating import Inflation, inflate, tile_batches
from shadenet.formats.ntex.download.literals import runs_of
from shadenet.formats.ntex.download.models import tile_side
from shadenet.formats.ntex.download.weights import Band, Step, bands_of, weight_codes, weight_values
from shadenet.formats.ntex.download.writing import Chapter, Group, assemble
from shadenet.formats.ntex.header import Header, read_header, reseal
from shadenet.formats.ntex.made_mips import can_make_mips, put_mips
from shadenet.portable.native import call
from shadenet.threads import in_parallel

Buffers = dict[str, NDArray[np.int32]]
_REPEATING = 0.3
"""The copying predictor is tried where at least this share of the codes equal the one on their left."""


class _Trial(NamedTuple):
    """A group, its tokens, the codebook for those alone, and about how many bits all that takes."""

    group: Group
    counts: Counts
    codebook: Codebook
    bits: float


def deflate(data: bytes, weight_step: float | Mapping[str, Step] | None = None, makes_mips: bool = False) -> bytes:
    """Return the download file of a compact file.

    With no `weight_step`, it inflates to the very same bytes. Otherwise the decoder's weights, biases and gains are
    first rounded, as `round_weights` does. A mapping gives a step for each array by name, or one for each of its
    columns. The arrays that it leaves out stay as they are. With `makes_mips`, the mips are left to the reader.

    Raises `InputError` if `data` is not a compact file, or if a weight is over 32,767 steps.
    """
    header = read_header(data, "The file to deflate")
    if header.contents.codec != "compact" or len(data) > 4 * layout.MAX_WORDS:
        raise InputError("Only a compact file of less than 2 GiB can be deflated.")
    if header.contents.int8:
        raise InputError("Only a file with float16 weights can be deflated.")
    if makes_mips and not can_make_mips(header.contents):
        raise InputError("No reader could make the mips of this file.")
    arrays = header.contents.decoder_arrays
    steps = weight_step if isinstance(weight_step, Mapping) else {each.name: weight_step for each in arrays}
    bands = {each.name: bands_of(each.shape[-1], steps.get(each.name)) for each in arrays}

    rounded = np.frombuffer(data, np.uint8).copy()
    for halves, step_code in _stepped(rounded, header, bands):
        halves[:] = weight_values(weight_codes(halves, step_code), step_code)
    if makes_mips:
        put_mips(rounded, header, [np.zeros(1, np.uint8)] * (header.contents.levels - 1))
    reseal(rounded, header)
    # The encoder reads every code from where it lies in the compact file, and so the codes of weights too.
    source = rounded.copy()
    for halves, step_code in _stepped(source, header, bands):
        halves.view("<u2")[:] = weight_codes(halves, step_code)
    words = source.view("<i4")
    groups = groups_of(rounded, header, bands, 1 if makes_mips else header.contents.levels)
    chapters = _chapters(in_parallel(functools.partial(_best_group, words, header.contents.texels), groups))
    tiles = _encode(words, chapters)

    # Decoding the tiles proves them, and shows which bits of the file are left for literal words.
    coded = np.frombuffer(inflate(assemble(len(words), [], chapters, tiles), "The encoder's own output"), "<u4")
    leftover = rounded.view("<u4") ^ coded
    assert not (leftover & coded).any(), "The tiles do not decode to the codes that they were made from."
    return assemble(len(words), runs_of(leftover), chapters, tiles, makes_mips)


def _stepped(data: Bytes, header: Header, bands: Mapping[str, list[Band]]) -> list[tuple[NDArray[np.float16], int]]:
    """Return a view of each band of weights that has a step, and the code of that step."""
    halves = decoder_halves(data, header)
    return [(halves[name][:, columns], code) for name in bands for columns, code in bands[name] if code]


def _best_group(words: NDArray[np.int32], texels: int, arrays: Sequence[Array]) -> _Trial:
    """Return the arrays with the model that codes them shortest."""
    side = tile_side(arrays[0].codes.shape[2], texels)
    models = [linear_model(arrays, side)]
    codes = max((each.codes for each in arrays), key=np.size)
    if (codes[:, 1:] == codes[:, :-1]).sum() >= _REPEATING * codes.size:
        models.append(copying_model(arrays, side))
    trials = []
    for model in models:
        writer, group = BitWriter(), Group(model, arrays)
        model.write(writer)
        counts = _count(words, group)
        codebook = fit_codebook(counts)
        trials.append(_Trial(group, counts, codebook, writer.length + codebook.bits + extra_bits(counts)))
    return min(trials, key=lambda trial: trial.bits)


def _chapters(trials: list[_Trial]) -> list[Chapter]:
    """From the largest group down, let each share the codebook of earlier ones where that saves bits."""
    chapters: list[tuple[Codebook, Counts, list[Group]]] = []
    for group, counts, own, _ in sorted(trials, key=lambda trial: -trial.bits):
        joined = [fit_codebook(counts + earlier) for _, earlier, _ in chapters]
        savings = [own.bits + chapter[0].bits - both.bits for chapter, both in zip(chapters, joined)]
        if max(savings, default=0) > 0:
            best = int(np.argmax(savings))
            chapters[best] = joined[best], chapters[best][1] + counts, [*chapters[best][2], group]
        else:
            chapters.append((own, counts, [group]))
    return [(codebook, groups) for codebook, _, groups in chapters]


def _planned(words: NDArray[np.int32], chapters: Sequence[Chapter]) -> tuple[Buffers, int]:
    """Return the buffers that all of the encoder's threads share, and the number of tiles."""
    empty = Inflation(assemble(len(words), [], chapters), "The encoder's own directory")
    return empty.buffers | {"inflated": words}, empty.tiles


def _working_memory() -> Buffers:
    sizes = {"ring": layout.RING_WORDS, "symbols": TILE_CODES, "stream": TILE_BYTES}
    sizes["counts"] = layout.CLASSES * layout.SHADES * layout.MAX_TOKENS
    return {name: np.zeros(size, np.int32) for name, size in sizes.items()}


def _count(words: NDArray[np.int32], group: Group) -> Counts:
    shared, tiles = _planned(words, [(EMPTY, [group])])
    batches = tile_batches(tiles)

    def count(share: int) -> Counts:
        buffers = shared | _working_memory()
        for batch in batches[share::8]:
            call(Deflater.count_tiles, Deflater, buffers, batch.start, batch.stop)
        return buffers["counts"].reshape(layout.CLASSES, layout.SHADES, -1).astype(np.int64)

    return np.asarray(np.sum(in_parallel(count, range(min(8, len(batches)))), 0))


def _encode(words: NDArray[np.int32], chapters: Sequence[Chapter]) -> list[bytes]:
    shared, tiles = _planned(words, chapters)

    def encode(batch: range) -> list[bytes]:
        buffers = shared | _working_memory()
        lengths = (call(Deflater.deflate_tile, Deflater, buffers, tile) for tile in batch)
        return [buffers["stream"][:length][::-1].astype(np.uint8).tobytes() for length in lengths]

    return [tile for batch in in_parallel(encode, tile_batches(tiles)) for tile in batch]
