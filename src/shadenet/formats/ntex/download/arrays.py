"""Finding the arrays of codes in a compact file, in groups that can share a model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadenet.formats.ntex.bits import Bytes, unpack
from shadenet.formats.ntex.contents import Contents, padded_shape
from shadenet.formats.ntex.download.weights import Band, weight_codes
from shadenet.formats.ntex.header import Header

_OWN_MODEL_CELLS = 4096
"""A grid's later stages get a model of their own once the second has this many cells."""
_FEW_BYTES = 48
"""A raw level of at most so many bytes is cheaper as literal words than as an array."""
_PLANES_TOGETHER = 8


class Array(NamedTuple):
    """[height, width, features] codes of `bits` bits, and where they lie in the compact file."""

    codes: NDArray[Any]
    bits: int
    word: int
    bit: int = 0
    """The first code starts so many bits after the start of `word`."""
    plane_words: int = 0
    """From one feature's plane to the next, or 0 if a cell's features lie together."""
    cell_gap: int = 0
    row_gap: int = 0
    """Bits that are not the array's, after each cell and after each row."""
    step_code: int = 0
    """The step of a decoder's weights, or 0 if codes are stored as they are."""


class _Source(NamedTuple):
    data: Bytes
    header: Header

    def word(self, name: str) -> int:
        return self.header.start_of(name) // 4

    def packed(self, name: str, shape: tuple[int, ...], bits: int) -> Array:
        word = self.word(name)
        return Array(unpack(self.data[4 * word :], 0, math.prod(shape), bits).reshape(shape), bits, word)


def decoder_halves(data: Bytes, header: Header) -> dict[str, NDArray[np.float16]]:
    """Return a view of each of the decoder's arrays as a matrix, without its padding. A column is the last axis."""
    source, views = _Source(data, header), {}
    for each in header.contents.decoder_arrays:
        shape = padded_shape(each)
        padded = data[4 * source.word(each.name) :][: 2 * math.prod(shape)].view("<f2")
        views[each.name] = padded.reshape(-1, shape[-1])[: each.size // each.shape[-1], : each.shape[-1]]
    return views


def groups_of(data: Bytes, header: Header, bands: Mapping[str, list[Band]], levels: int) -> list[list[Array]]:
    """Return every array that is worth coding. The arrays of a group have the same features and bits.

    Raw records are coded only in so many first `levels`.
    """
    source = _Source(data, header)
    groups: defaultdict[object, list[Array]] = defaultdict(list)
    for kind, array in (*_raw(source, levels), *_exact(source), *_decoder(source, bands), *_latents(source)):
        groups[kind, array.bits, array.codes.shape[2]].append(array)
    return list(groups.values())


def _decoder(source: _Source, bands: Mapping[str, list[Band]]) -> Iterator[tuple[object, Array]]:
    views = decoder_halves(source.data, source.header)
    for each in source.header.contents.decoder_arrays:
        for columns, step_code in bands[each.name]:
            halves = views[each.name][:, columns]
            codes = weight_codes(halves, step_code) if step_code else halves.view("<u2")
            row_gap = 16 * (padded_shape(each)[-1] - halves.shape[1]) if len(halves) > 1 else 0
            word, bit = divmod(32 * source.word(each.name) + 16 * columns.start, 32)
            array = Array(codes[..., None], 16, word, bit, row_gap=row_gap, step_code=step_code)
            yield (each.role == "gain", bool(step_code)), array


def _latents(source: _Source) -> Iterator[tuple[object, Array]]:
    for number, stages in enumerate(zip(*source.header.contents.stages)):
        apart = len(stages) > 1 and math.prod(stages[1].shape[:2]) >= _OWN_MODEL_CELLS
        for stage, grid in enumerate(stages):
            yield ("grid", number, apart and stage > 0), source.packed(grid.name, grid.shape, grid.bits)


def _raw(source: _Source, levels: int) -> Iterator[tuple[object, Array]]:
    contents = source.header.contents
    for level in range(contents.decoded_levels, levels):
        if contents.level_bytes(level) <= _FEW_BYTES:
            break
        word = source.word(f"raw.{level}")
        planes = contents.planes(source.data[4 * word :], level)
        for size in (2, 1):
            if chosen := [number for number, output in enumerate(contents.outputs) if output.size == size]:
                codes = np.stack([planes[number] for number in chosen], -1)
                bit, gap = 8 * contents.outputs[chosen[0]].offset, 8 * (contents.stride - size * len(chosen))
                yield "raw", Array(codes, 8 * size, word, bit, cell_gap=gap)


def _exact(source: _Source) -> Iterator[tuple[object, Array]]:
    contents: Contents = source.header.contents
    for number, _ in contents.exact:
        channels = [dict.fromkeys(planes) for (owner, _), planes in contents.exact_planes.items() if owner == number]
        for planes in zip(*channels):
            (width, height), bits = planes[0].size, planes[0].bits
            names = list(dict.fromkeys(plane.codes for plane in planes))
            if bits == 32:
                yield from ((("exact", number), source.packed(name, (height, width, 2), 16)) for name in names)
                continue
            for first in range(0, len(names), _PLANES_TOGETHER):
                parts = [source.packed(name, (height, width, 1), bits) for name in names[first:][:_PLANES_TOGETHER]]
                codes = np.concatenate([part.codes for part in parts], -1)
                plane_words = parts[1].word - parts[0].word if len(parts) > 1 else 0
                array = Array(codes, bits, parts[0].word, plane_words=plane_words)
                yield ("exact", number, first, bool(planes[0].palette)), array
