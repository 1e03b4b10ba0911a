"""The bytes of a download file, from its parts."""

import math
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from shadenet.errors import InputError
from shadenet.formats.ntex.download import layout
from shadenet.formats.ntex.download.arrays import Array
from shadenet.formats.ntex.download.bit_writer import BitWriter
from shadenet.formats.ntex.download.codebooks import Codebook
from shadenet.formats.ntex.download.literals import Run, write_runs
from shadenet.formats.ntex.download.models import Model


class Group(NamedTuple):
    """Arrays, and the model that they share."""

    model: Model
    arrays: Sequence[Array]

    def tiles(self, array: Array) -> int:
        """Return the number of tiles in one of the arrays."""
        return math.prod(-(-side // self.model.side) for side in array.codes.shape[:2])


Chapter = tuple[Codebook, Sequence[Group]]
"""A codebook, and the groups that use it."""


def assemble(
    words: int,
    runs: list[Run],
    chapters: Sequence[Chapter],
    tiles: Sequence[bytes] | None = None,
    makes_mips: bool = False,
) -> bytes:
    """Return a file that inflates to so many words. With no `tiles`, all are empty, as the encoder's own plan needs."""
    arrays = [(group, array) for _, groups in chapters for group in groups for array in group.arrays]
    if tiles is None:
        tiles = [b""] * sum(group.tiles(array) for group, array in arrays)
    writer, lengths = BitWriter(), map(len, tiles)
    plan_words = layout.TILE_WORDS * (len(tiles) + 1) + len(arrays) * (layout.ARRAY_STEP + 1)
    write_runs(writer, runs)
    writer.number(len(chapters), 0)
    for codebook, groups in chapters:
        codebook.write(writer)
        writer.number(len(groups), 0)
        plan_words += codebook.plan_words + sum(group.model.plan_words for group in groups)
        for group in groups:
            group.model.write(writer)
            writer.number(len(group.arrays), 1)
            for array in group.arrays:
                _write_array(writer, array, words, [next(lengths) for _ in range(group.tiles(array))])

    body = b"".join(tiles)
    body += bytes(-len(body) % 4)
    # A very plain file is padded, so that no decoder has to trust a few bytes that promise gigabytes.
    codes = sum(array.codes.size + 16 * array.codes.shape[2] for _, array in arrays)
    least_words = -(-max(4 * words, codes) // (4 * layout.MAX_EXPANSION))
    header_words = max(layout.FIXED_WORDS + -(-writer.length // 32), least_words - len(body) // 4)
    file_words = header_words + len(body) // 4
    if header_words > layout.MAX_HEADER_WORDS or plan_words > layout.MAX_PLAN_WORDS or file_words > layout.MAX_WORDS:
        raise InputError(f"{len(tiles):,} tiles are too many for a download file. Compress fewer or smaller maps.")
    features = layout.DEFLATED | layout.MAKES_MIPS * makes_mips
    fixed = layout.MAGIC, layout.VERSION, features, file_words, header_words, 0, words, len(tiles), plan_words
    header = bytearray(struct.pack(f"<{len(fixed)}I", *fixed) + writer.to_bytes()).ljust(4 * header_words, b"\0")
    struct.pack_into("<I", header, 4 * layout.WORD_CHECKSUM, zlib.crc32(header))
    return bytes(header) + body


def _write_array(writer: BitWriter, array: Array, words: int, lengths: list[int]) -> None:
    height, width, _ = array.codes.shape
    writer.number(width - 1, 4)
    writer.number(height - 1, 4)
    writer.bits(array.word, words.bit_length())
    for number in array.bit, array.plane_words, array.cell_gap, array.row_gap:
        writer.number(number, 0)
    if array.bits == layout.MAX_CODE_BITS:
        writer.bits(array.step_code, 7)
    for before, length in zip([0, *lengths], lengths):
        writer.signed(length - before, ((before + 1).bit_length() - 1) * 2 // 3)
