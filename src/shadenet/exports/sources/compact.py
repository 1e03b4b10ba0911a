"""The export of a compact material. Its data is the file itself, and its include serves every file of one profile."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from shadenet.codec.decoder import Decoder
from shadenet.errors import InputError
from shadenet.exports.fragments import Shader
from shadenet.exports.options import Options
from shadenet.exports.packing import layout
from shadenet.exports.sources import words
from shadenet.exports.sources.material import CHANNEL_STEP, MaterialSource, schema_constants
from shadenet.exports.sources.source import Files
from shadenet.exports.vectors import Vectors, material_vectors
from shadenet.formats.ntex import File
from shadenet.formats.ntex.contents import Contents, Network
from shadenet.formats.ntex.schema import TILE, VERSION_TABLES, SectionKind
from shadenet.spec.checks import round_up

HEADER_FRAGMENTS = "material/texel", "compact/header", "compact/roles", "material/maps", "material/lod"
"""The fragments that need nothing but a file's header in the data."""
_COOPERATIVE_THREADS = 256
"""Cooperative vectors decode faster in workgroups this wide, as docs/results.md shows."""


class _Grid(NamedTuple):
    """A latent grid, and how the shader reads it."""

    scale: int
    features: int
    bits: int
    first: int
    """The number of its first value among the network's inputs."""
    gains: int | None
    """The word of the decoder's section at which its gains start."""

    @property
    def codes_in_window(self) -> int:
        return 32 // self.bits

    @property
    def window(self) -> str:
        """The function that fetches a cell's codes. The short one serves if no code can straddle two words."""
        cell_bits = self.features * self.bits
        aligned = 32 % cell_bits == 0 or (cell_bits % 32 == 0 and 32 % self.bits == 0)
        return "short_window" if aligned else "window"

    @property
    def reads_gains(self) -> str | None:
        """A texel has 4 * `features` gains, which fill whole fetches of eight if `features` is even."""
        if self.gains is None:
            return None
        return "singly" if self.features % 2 else "eights"


class CompactSource(MaterialSource):
    """Latent grids under a network, raw levels and exact maps, all read from the words of the file."""

    def __init__(self, file: File, options: Options) -> None:
        super().__init__(file, replace(options, precision="int8") if file.contents.int8 else options)
        contents, network = file.contents, file.contents.network
        channels = round_up(sum(len(each.channels) for each in contents.maps), CHANNEL_STEP)
        self.values |= {
            "channels": channels,
            "network": network,
            "exact": bool(contents.exact),
            "deflated": file.deflated,
            "may_be_hdr": True,
            "result_blocks": 0,
            "texture_width": words.TEXTURE_WIDTH,
            "table_versions": _table_versions(),
        }
        profile = ["no network"]
        if isinstance(network, Network):
            self.values |= _network_values(contents, network, options)
            if options.method == "cooperative":
                self.values["threads"] = _COOPERATIVE_THREADS
            results = 8 * self.values["result_blocks"]
            profile = [
                f"grids {contents.layout}",
                f"period {network.period}",
                f"hidden layers {', '.join(map(str, network.widths))}",
                f"{results - TILE + 1} to {results} outputs",
                *(["8-bit weights"] if network.int8 else []),
            ]
        else:
            words.refuse_matrices("material", options)
        profile.append(f"up to {channels} channels")
        if contents.exact:
            profile.append("exact maps")
        self.values["profile"] = "; ".join(profile)

    @property
    def decode_width(self) -> int:
        """How many texels of a row one workgroup of `decode` writes. Plain code over a buffer gives a thread two."""
        has_twins = self.values.get("method") == "blocks"
        return super().decode_width * (2 if has_twins else 1)

    @property
    def runs_without_compute(self) -> bool:
        """Whether the data is a texture, since OpenGL ES 3.0 has no storage buffers."""
        return self.options.storage != "buffer"

    @cached_property
    def whole_file(self) -> File:
        """The file with every level, whose mips may have to be made."""
        return Decoder(self.file, "cpu").whole_file() if self.file.makes_mips else self.file

    def compose(self) -> Shader:
        """Return the include, which reads sizes, maps and ranges from the file's header."""
        shader = Shader(self.options, self.values, {"CHANNELS": f"{self.values['channels']}u", **schema_constants()})
        words.begin_with_reads(shader, "compact/heading")
        shader.add(*HEADER_FRAGMENTS, "compact/fits", "compact/bits", "compact/raw")
        if self.contents.exact:
            shader.add("compact/exact")
        if self.contents.network:
            shader.add("network/vectors", "compact/grids", "compact/inputs")
            shader.add(*words.network_fragments(self.values["method"], self.values["int8"]), "compact/decoded")
        shader.add("compact/load", "compact/sampling")
        if not self.options.wrapped:
            shader.add("compact/streaming")
        self.add_surface(shader, "compact/filtered")
        if self.options.language == "cpp":
            shader.add("compact/checks", "material/files")
            if self.file.deflated:
                shader.add("download/inflater", "transcode/sixteen", "download/mips", "download/rows")
            shader.add("compact/loader")
        return shader

    def data(self) -> Files:
        """Return the file's words, as a buffer or a data texture."""
        return words.stored(self.whole_file.inflated, self.options)

    def make_vectors(self) -> Vectors:
        """Return texels of every level, with their right values."""
        return material_vectors(self.whole_file, self.arithmetic)

    @property
    def size(self) -> int:
        """The bytes of the file, as a shader reads it."""
        return len(self.file.inflated)

    def describe(self) -> dict[str, Any]:
        """Return a material's keys, where the data lies, and how much of it each mip needs."""
        return words.describe_words(self.options) | super().describe() | {"prefix_bytes": self._prefix_bytes()}

    def _prefix_bytes(self) -> list[int]:
        """Return, for each mip, how many of the data's first bytes decode it and all the smaller ones."""
        contents, lengths = self.contents, []
        for mip in range(contents.levels):
            # Each stage of latents serves two levels, and the largest stage's section is the last.
            larger_stages = min(mip // 2, max(len(contents.stages) - 1, 0))
            unneeded = contents.sections[len(contents.sections) - larger_stages :]
            lengths.append(self.size - 4 * sum(section.words for section in unneeded))
        return lengths


def _table_versions() -> dict[str, int]:
    """Return the version that brought each table, by the name that its constants start with."""
    versions: dict[str, int] = {}
    for version, tables in VERSION_TABLES.items():
        for table in tables:
            versions.setdefault(table.removesuffix("s").upper(), version)
    return versions


def _network_values(contents: Contents, network: Network, options: Options) -> dict[str, Any]:
    if options.tiles and max(options.tiles.n, options.tiles.k) > TILE:
        raise InputError(f"An .ntex file's layers are padded to {TILE}. Use a tile whose N and K are at most {TILE}.")
    precision = "int8" if network.int8 else "fp16"
    *hidden, last = layout(contents.model, precision, TILE).layers
    # Another file of the profile may use the rows that pad this one's last layer.
    layers = [*hidden, last._replace(outputs=last.rows)]
    grids, first, gains = [], 0, iter(contents.parameters("gain"))
    for grid in network.grids:
        start = contents.place(next(gains).name)[1] if grid.gained else None
        grids.append(_Grid(grid.scale, grid.features, grid.bits, first, start))
        first += grid.inputs
    return words.network_values(layers, contents.model.features, precision, options) | {
        "spec": contents.model,
        "grids": grids,
        "first_position": first,
        "decoder_words": contents.section_bytes(SectionKind.DECODER) // 4,
    }
