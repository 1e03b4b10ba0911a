"""The one declaration of an .ntex header: its words, its tables, their codes and their limits.

`maps.py` adds the codes and limits of maps and channels, and `docs/reference/format.md` says what each field means.
Readers in other languages get all of them through `constants.py`.
"""

from enum import IntEnum

from shadenet.formats.ntex import maps
from shadenet.spec import pyramid

MAGIC = b"NTEX"
VERSION = 2
"""The latest version. A file that version 1 can describe is written as version 1."""
DEFLATED = 1
"""The feature that marks a download file, which `download/layout.py` declares from its seventh word on."""
MAKES_MIPS = 2
"""The feature of a download file whose reader makes its mips."""
DOWNLOAD_FEATURES = DEFLATED | MAKES_MIPS
KNOWN_FEATURES = 0
"""The bits of the header's `features` that have a meaning in any other file."""
NONE = 0xFFFFFFFF

TABLES = {
    "sections": ("kind", "start", "words", "checksum"),
    "levels": ("width", "height", "decoded", "section", "start"),
    "maps": ("width", "height", "sample", "first_channel", "channels", "first_level"),
    "channels": ("map", "component", "output", "low", "high", "transfer", "role", "place", "knee", "cutoff"),
    "layers": ("inputs", "outputs", "section", "weights", "biases"),
    "grids": ("scale", "features", "bits", "across", "down", "latents", "gains"),
    "textures": ("format", "width", "height", "mips", "section"),
    "planes": ("width", "height", "bits", "section", "codes", "palette"),
}
"""The columns of each table, a word each. The tables stand in the file in this order."""
FLOAT_COLUMNS = ("low", "high", "knee", "cutoff")
VERSION_TABLES = {1: tuple(TABLES)[:6], 2: tuple(TABLES)}


def _directory(*tables: str) -> list[str]:
    return [f"{table}_{part}" for table in tables for part in ("start", "rows")]


HEADER = (
    *("magic", "version", "features", "file_words", "header_words", "checksum"),
    *("width", "height", "wrap", "outputs", "record_bytes"),
    *("decoded_levels", "grids_per_stage", "period", "weight_type", "activation"),
    *_directory("sections", "levels", "maps", "channels", "layers", "grids"),
    *("names_start", "names_bytes", "codec", "reserved_31"),
    *_directory("textures", "planes"),
    *("reserved_36", "reserved_37", "reserved_38", "reserved_39"),
)
"""The name of each word before the tables."""
FIXED_WORDS = {1: 32, 2: len(HEADER)}
"""How many of those words each version has."""


class CodecCode(IntEnum):
    """How a file's latents are stored and read. A file with no network counts as compact."""

    COMPACT = 0
    REALTIME = 1


class SectionKind(IntEnum):
    """What a section holds."""

    RAW = 0
    DECODER = 1
    LATENTS = 2
    TEXTURE = 3
    EXACT = 4


class WeightType(IntEnum):
    """How a decoder's weights, biases and gains are stored."""

    FLOAT16 = 1
    INT8 = 2
    """Weights are signed bytes, and a float16 scale for each row follows the biases. All else is float16."""


class ActivationCode(IntEnum):
    """The activation of a decoder's hidden layers."""

    HARDGELU = 1


class TextureFormat(IntEnum):
    """The blocks of a latent texture."""

    BC1 = 1
    BC7 = 2


INDEX_BITS = (1, 2, 4, 8)
"""The widths that an index into a palette may have."""

ALIGNMENT = 64
"""Sections start on multiples of this many words."""
MATRIX_ALIGNMENT = 32
"""The decoder's arrays start on multiples of this many words."""
TILE = 16
"""The sides of a layer's matrix are padded to multiples of this."""

MAX_SIZE = pyramid.MAX_SIZE
MAX_LEVELS = pyramid.full_chain(MAX_SIZE, MAX_SIZE)
MAX_OUTPUTS = 32
MAX_HEADER_WORDS = 1 << 18
MAX_ROWS = 128
"""The most rows in any table but that of planes."""
MAX_PLANES = maps.MAX_CHANNELS * MAX_LEVELS
MAX_INPUTS = 256
MAX_HIDDEN_LAYERS = 8
MAX_GRIDS = 8
MAX_PERIOD = 128
MAX_SCALE = 64
MAX_GAINED_SCALE = 16
MAX_GRID_FEATURES = 32
MAX_BITS = 8
MAX_TEXTURES = 6
MAX_REALTIME_HIDDEN_LAYERS = 2
MAX_REALTIME_WIDTH = 64
