"""The .ntex container: arrays into a file, and out of one. `schema.py` declares its header."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shadenet.formats.ntex.bits import Bytes, pack, unpack
from shadenet.formats.ntex.contents import Contents, padded_shape
from shadenet.formats.ntex.exact import ExactMip, Plane
from shadenet.formats.ntex.header import damaged, has_feature, read_header, write_header
from shadenet.formats.ntex.made_mips import can_make_mips
from shadenet.formats.ntex.realtime import BLOCK_SIDE, BLOCKS, RealtimeNetwork
from shadenet.formats.ntex.schema import DEFLATED, HEADER, MAGIC, MAKES_MIPS
from shadenet.spec import int8
from shadenet.spec.model import Parameter

__all__ = ["MAGIC", "File", "write"]

_CHUNK = 1 << 18
"""Latents converted at a time: a multiple of 8, so that each chunk starts on a byte."""
_Arrays = Iterator[tuple[str, Bytes]]


def write(
    contents: Contents,
    raw: Sequence[Bytes],
    parameters: NDArray[np.float32] | None,
    blocks: Sequence[Sequence[bytes]] = (),
    exact: Mapping[int, Sequence[ExactMip]] | None = None,
) -> bytes:
    """Return the bytes of a file.

    `raw` has the records of each level that is not decoded, and `parameters` is the flat vector of `contents.model`.
    `blocks` has each mip of each latent texture, and `exact` has each mip of each exact map, by the map's number.
    """
    sections = [np.zeros(4 * section.words, np.uint8) for section in contents.sections]

    def put(name: str, values: Bytes) -> None:
        section, word = contents.place(name)
        sections[section][4 * word :][: len(values)] = values

    if contents.outputs:
        for level, records in zip(range(contents.decoded_levels, contents.levels), raw, strict=True):
            put(f"raw.{level}", records)
    for name, values in _exact_arrays(contents, exact or {}):
        put(name, values)
    if parameters is not None:
        for name, values in _model_arrays(contents, parameters):
            put(name, values)
    if isinstance(contents.network, RealtimeNetwork):
        for number, (texture, chain) in enumerate(zip(contents.network.textures, blocks, strict=True)):
            assert list(map(len, chain)) == list(map(texture.mip_bytes, range(texture.mips)))
            put(f"blocks.{number}.0", np.frombuffer(b"".join(chain), np.uint8))
    header = write_header(contents, [zlib.crc32(section.data) for section in sections])
    return b"".join([header, *(section.data for section in sections)])


def _model_arrays(contents: Contents, parameters: NDArray[np.float32]) -> _Arrays:
    arrays = contents.model.views(parameters)
    scales = np.zeros(0, "<f2")
    for each in contents.decoder_arrays:
        halves = np.zeros(padded_shape(each), np.float32)
        halves[tuple(map(slice, each.shape))] = arrays[each.name]
        if contents.int8 and each.role == "matrix":
            codes, scales = int8.stored(halves)
            yield each.name, codes.ravel().view(np.uint8)
        else:
            following = scales if each.role == "bias" else scales[:0]
            yield each.name, np.concatenate([halves.ravel(), following]).astype("<f2").view(np.uint8)
    for each in contents.parameters("grid"):
        chunks = np.split(arrays[each.name].ravel(), range(_CHUNK, each.size, _CHUNK))
        latents = ((chunk * (2**each.bits - 1) + 0.5).astype(np.uint8) for chunk in chunks)
        yield each.name, np.concatenate([pack(chunk, each.bits) for chunk in latents])


def _exact_arrays(contents: Contents, exact: Mapping[int, Sequence[ExactMip]]) -> _Arrays:
    packed = set()
    for (number, component), planes in contents.exact_planes.items():
        for plane, (texels, palette) in zip(dict.fromkeys(planes), exact[number], strict=True):
            if plane.palette and palette is not None:
                yield plane.palette, palette[:, component].astype("<f4").view(np.uint8)
            else:
                texels = texels[..., component]
            if plane.codes not in packed:
                packed.add(plane.codes)
                codes = texels.astype("<f4").view("<u4") if plane.bits == 32 else texels
                yield plane.codes, pack(codes.ravel(), plane.bits)


class File:
    """The bytes of a file, checked from first to last. A fault raises `InputError`, with `name` in its message.

    `data` is the file as it is saved, and `inflated` is what decoders read. They differ only if the file is
    `deflated`, as download files are. `contents` describes the inflated file. If a download `makes_mips`, its
    mips are zeros there, and `Decoder.whole_file` fills them.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.data = self.inflated = data
        self.deflated, self.makes_mips = has_feature(data, DEFLATED), has_feature(data, MAKES_MIPS)
        if self.deflated:
            from shadenet.formats.ntex.download import inflate  # It loads LLVM, which other files do not need.

            self.inflated = inflate(data, name)
        self.contents, starts, checksums = read_header(self.inflated, name)
        if self.deflated and self.contents.codec != "compact":
            raise damaged(name, "it does not inflate to a compact file")
        if self.makes_mips and not can_make_mips(self.contents):
            raise damaged(name, "its mips cannot be made")
        self._sections = [
            np.frombuffer(self.inflated, np.uint8, 4 * section.words, start)
            for section, start in zip(self.contents.sections, starts)
        ]
        for number, (section, checksum) in enumerate(zip(self._sections, checksums)):
            if zlib.crc32(section.data) != checksum:
                raise damaged(name, f"section {number} does not match its checksum")
        if self.contents.network:
            self._check_decoder(name)
        if isinstance(network := self.contents.network, RealtimeNetwork):
            for number, texture in enumerate(network.textures):
                is_valid = BLOCKS[texture.format].is_valid
                if not all(is_valid(self.block_rows(number, mip)).all() for mip in range(texture.mips)):
                    raise damaged(name, f"latent texture {number} has a block in a mode that the format forbids")
        for plane in {plane for planes in self.contents.exact_planes.values() for plane in planes}:
            if not np.isfinite(self._floats(plane)).all():
                raise damaged(name, "an exact map holds a NaN or an infinity")

    @property
    def codec(self) -> str:
        """The name of the codec that made the file."""
        return "download" if self.deflated else self.contents.codec

    @property
    def version(self) -> int:
        """The version of the format that a reader must know."""
        return int.from_bytes(self.data[4 * HEADER.index("version") :][:4], "little")

    def _check_decoder(self, name: str) -> None:
        stored = self.contents.decoder_arrays
        arrays: list[NDArray[Any]] = list(map(self._unpadded, stored))
        arrays += map(self._scales, self.contents.parameters("matrix") if self.contents.int8 else [])
        if not all(np.isfinite(each).all() for each in arrays):
            raise damaged(name, "its decoder holds a NaN or an infinity")
        whole = self._from(stored[0].name)
        if self.contents.int8:
            arrays = [each.copy().view(np.uint8) for each in arrays]
        if np.count_nonzero(whole if self.contents.int8 else whole.view("<f2")) != sum(map(np.count_nonzero, arrays)):
            raise damaged(name, "the padding in its decoder is not zero")

    def _from(self, name: str) -> Bytes:
        """Return a section's bytes from the start of one of its arrays on."""
        section, word = self.contents.place(name)
        return self._sections[section][4 * word :]

    def _unpadded(self, array: Parameter) -> NDArray[Any]:
        """Return one of the decoder's arrays without its padding, as float16 or as 8-bit codes."""
        shape, kind = padded_shape(array), "i1" if self.contents.int8 and array.role == "matrix" else "<f2"
        padded = self._from(array.name).view(kind)[: math.prod(shape)].reshape(shape)
        return padded[tuple(map(slice, array.shape))]

    def _scales(self, matrix: Parameter) -> NDArray[np.float16]:
        """Return the scale of each row of an 8-bit matrix."""
        biases = self._from(matrix.name.replace("weight", "bias")).view("<f2")
        return biases[padded_shape(matrix)[0] :][: matrix.shape[0]]

    def _floats(self, plane: Plane) -> NDArray[np.float32]:
        """Return a plane's palette, or its samples if they are floats, or else nothing."""
        if plane.palette:
            return self._from(plane.palette).view("<f4")[: 2**plane.bits]
        return self._from(plane.codes).view("<f4")[: math.prod(plane.size) if plane.bits == 32 else 0]

    def records(self, level: int) -> Bytes:
        """Return the records of a level that is stored raw."""
        return self._from(f"raw.{level}")[: self.contents.level_bytes(level)]

    def parameters(self) -> NDArray[np.float32]:
        """Return the flat vector of `contents.model`."""
        flat = np.zeros(self.contents.model.size, np.float32)
        arrays = self.contents.model.views(flat)
        for each in self.contents.decoder_arrays:
            arrays[each.name][:] = self._unpadded(each)
            if self.contents.int8 and each.role == "matrix":
                arrays[each.name] *= self._scales(each)[:, None]
        for each in self.contents.parameters("grid"):
            for first in range(0, each.size, _CHUNK):
                chunk = arrays[each.name].ravel()[first:][:_CHUNK]
                chunk[:] = unpack(self._from(each.name), first, len(chunk), each.bits)
                chunk /= 2**each.bits - 1
        return flat

    def blocks(self, number: int) -> list[bytes]:
        """Return each mip of one of a realtime file's latent textures, largest first."""
        assert isinstance(self.contents.network, RealtimeNetwork)
        return [self.block_rows(number, mip).tobytes() for mip in range(self.contents.network.textures[number].mips)]

    def block_rows(self, number: int, mip: int) -> Bytes:
        """Return one mip of a latent texture, as [rows of blocks, columns of blocks, bytes of a block]."""
        assert isinstance(self.contents.network, RealtimeNetwork)
        texture = self.contents.network.textures[number]
        across, down = (-(-side // BLOCK_SIDE) for side in texture.mip_size(mip))
        return self._from(f"blocks.{number}.{mip}")[: texture.mip_bytes(mip)].reshape(down, across, -1)

    def exact_rows(self, plane: Plane, first: int, count: int) -> NDArray[np.float32]:
        """Return the [count, width] stored values in some rows of one of `contents.exact_planes`."""
        width = plane.size[0]
        codes = unpack(self._from(plane.codes), first * width, count * width, plane.bits).reshape(count, width)
        if plane.palette:
            return np.asarray(self._floats(plane)[codes])
        return codes.view("<f4") if plane.bits == 32 else np.divide(codes, 2**plane.bits - 1, dtype=np.float32)
