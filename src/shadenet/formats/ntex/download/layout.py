"""The numbers of the download format, which `docs/reference/download-format.md` specifies, and of its decoder."""

from shadenet.formats.ntex import schema

# The words of the fixed header. The first six mean what they do in any .ntex file.
WORD_MAGIC, WORD_VERSION, WORD_FEATURES, WORD_FILE, WORD_HEADER, WORD_CHECKSUM = range(6)
WORD_INFLATED, WORD_TILES, WORD_PLAN = range(6, 9)
FIXED_WORDS = 9
MAGIC = int.from_bytes(schema.MAGIC, "little")
VERSION = 2
DEFLATED, MAKES_MIPS, FEATURES = schema.DEFLATED, schema.MAKES_MIPS, schema.DOWNLOAD_FEATURES
CRC_POLYNOMIAL = 0xEDB88320 - 2**32

MAX_WORDS = 2**29 - 1
"""The longest file, deflated or inflated: a word short of 2 GiB."""
MAX_HEADER_WORDS = 2**18
MAX_PLAN_WORDS = 2**22
MAX_EXPANSION = 2**13
"""A file inflates to at most this many times its length, and has at most this many codes for each of its bytes."""
MAX_SIDE = schema.MAX_SIZE
MAX_GROUPS = 2**12
"""The most codebooks in a file, models in a codebook, and arrays in a model."""
MAX_FEATURES = 32
MAX_CODE_BITS = 16
MAX_TILE_SIDE = 128
MAX_TAPS = 24
"""The most taps in each of a feature's four sums."""
MAX_WEIGHT_SUM = 2**13 - 1
MAX_OFFSET = 2**26
MAX_GAP = 2**12
MAX_STEP = 4 * 24 + 3

# What `check_header`, `prepare` and `inflate_rows` return. Only a shader can find that its buffers are short.
SOUND, BAD_HEADER, BAD_DIRECTORY, BAD_TILE, NO_ROOM = range(5)
FAULTS = {
    BAD_HEADER: "its header does not match its checksum",
    BAD_DIRECTORY: "its directory is invalid",
    BAD_TILE: "a tile does not match its checksum",
}

# The entropy coder.
PROBABILITY_BITS = 15
PROBABILITY_ONE = 2**PROBABILITY_BITS
STATE_FLOOR = 2**22
CHECK_MASK = 2**15 - 1
CHECK_FACTOR = 12085
DIRECT_TOKENS = 16
MAX_TOKENS = 65
MAX_LEVEL = 59
CLASSES = 64
SHADES = 8
"""A code's context is one of `CLASSES` classes and one of `SHADES` shades."""

# The predictors.
LINEAR, COPYING = range(2)
NEIGHBOURS = 13
MEAN_BITS = 8
"""Means, and the weights of their taps, have this many bits after the point."""
SCALE_BITS = 6
"""The bits of a scale that its class ignores."""
MAX_RESIDUAL = 2**15 - 1
ZERO_WEIGHT = 2**15
"""The code of a decoder's weight that is zero."""

# A tile's working memory: a ring of its latest cells, and then the coder's state between two calls.
RING_BITS = 11
RING_SIZE = 2**RING_BITS
RING_MASK = RING_SIZE - 1
RING_STATE, RING_BYTE, RING_CHECK, RING_WORDS = range(RING_SIZE, RING_SIZE + 4)

# The plan, which `prepare` makes from the directory. It starts with a record for each tile, and one that ends the last.
TILE_ARRAY, TILE_BYTE, TILE_WORDS = range(3)
ARRAY_MODEL, ARRAY_FIRST_TILE, ARRAY_WIDTH, ARRAY_HEIGHT, ARRAY_WORD, ARRAY_BIT = range(6)
ARRAY_PLANE_WORDS, ARRAY_CELL_BITS, ARRAY_ROW_BITS, ARRAY_STEP = range(6, 10)
MODEL_CONTEXTS, MODEL_FEATURES, MODEL_BITS, MODEL_SIDE, MODEL_PREDICTOR, MODEL_SHIFT, MODEL_START = range(7)
MODEL_CENTRES = 7
FEATURE_VARIES, FEATURE_BIAS, FEATURE_CODES_END, FEATURE_RESIDUALS_END, FEATURE_SIZES_END, FEATURE_END = range(6)
FEATURE_BASES, FEATURE_TAPS = 6, 10
"""A feature has four bases: inside a tile, in its first column, in its first row, and in both."""
