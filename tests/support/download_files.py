"""Download files of every kind, and damaged copies of them, for testing each decoder."""

import functools
import struct
from dataclasses import replace

import numpy as np

from shadenet.codec.decoder import Decoder
from shadenet.formats import ntex
from shadenet.formats.ntex.contents import Contents, Network
from shadenet.formats.ntex.download import deflate, layout
from shadenet.formats.ntex.exact import ExactMap, ExactMip
from shadenet.formats.ntex.maps import Channel, Map, Role, Transfer
from shadenet.spec.pyramid import GridKind, LatentGrid, full_chain
from tests.support.ntex_files import random_arrays, resealed
from tests.support.random_files import MAPS, exact_contents, random_file, with_exact


def wide_file(size=(141, 75), levels=1):
    """A compact file as the download codec trains it: 8-bit codes that are near 128, with flat and busy parts."""
    grids = (LatentGrid(2, 4, 8, GridKind.GAINED), LatentGrid(8, 4, 8, GridKind.BLENDED))
    contents = Contents(size, levels, (True, True), MAPS[:2], Network(levels, grids, 8, (12,)))
    (raw, flat), rng = random_arrays(contents), np.random.default_rng(0)
    for each in contents.parameters("grid"):
        spread = np.linspace(-2, 5, each.shape[1]).clip(0)[:, None]
        noise = rng.laplace(size=each.shape) * spread
        smooth = (noise + np.roll(noise, 1, 0) + np.roll(noise, 1, 1) + noise[..., :1]) / 2
        contents.model.views(flat)[each.name][:] = np.rint(128 + smooth).clip(0, 255) / 255
    return ntex.write(contents, raw, flat)


def exact_file(texels):
    """A file that has nothing but one exact map of [height, width, channels] samples."""
    height, width, channels = texels.shape
    maps = (Map("art", texels.dtype.name, (Channel(0, 1),) * channels),)
    contents = Contents((width, height), 1, (True, True), maps, exact=(ExactMap(0, (0,)),))
    return ntex.write(contents, [], None, exact={0: [ExactMip(texels)]})


def flat_art(height=40, width=150):
    """Overlapping rectangles of flat colour."""
    rng, texels = np.random.default_rng(0), np.zeros((height, width, 3), np.uint8)
    for top, left, down, across in rng.integers((height, width, height // 2, width // 2), size=(30, 4)):
        texels[top : top + down, left : left + across] = rng.integers(256, size=3)
    return texels


@functools.cache
def download_file(kind):
    """One of `KINDS`, which cover both predictors, every layout of codes, and weights with and without steps."""
    if kind == "wide":
        return deflate(wide_file(), 0.02)
    return deflate(exact_file(flat_art()) if kind == "flat" else random_file(exact_contents((21, 10))))


KINDS = ("wide", "flat", "mixed")


@functools.cache
def mipless_file(size=(75, 38), least_opacity=0.25, network=True):
    """A download whose reader makes its mips. It has every filter, records of 10 bytes, and an exact map."""
    color = MAPS[0]._replace(channels=(*MAPS[0].channels[:3], Channel(least_opacity, 1, role=Role.OPACITY)))
    grids = (LatentGrid(2, 4, 8, GridKind.GAINED), LatentGrid(8, 4, 8, GridKind.BLENDED))
    grey = Map(
        "rough",
        "uint16",
        tuple(each._replace(role=Role.ROUGHNESS, transfer=Transfer.LINEAR) for each in MAPS[2].channels),
    )
    contents = Contents(
        size, full_chain(*size), (True, True), (color, MAPS[1], grey, MAPS[3]), Network(1, grids, 8, (12,))
    )
    contents = with_exact(contents if network else replace(contents, network=None), 3)
    return deflate(random_file(contents), makes_mips=True)


@functools.cache
def whole(data):
    """The compact file that Python makes of a download."""
    return Decoder(ntex.File(data, "a"), "cpu").whole_file().data


def assert_has_the_mips_of(found, data):
    """Two readers round averages that are halfway between codes differently, and later levels inherit that."""
    expected = ntex.File(whole(data), "a")
    contents, start = expected.contents, 4 * int.from_bytes(whole(data)[16:20], "little")
    end = start + 4 * contents.sections[0].words
    assert found[end:] == whole(data)[end:]
    assert len(np.unique(expected.records(1))) > 50
    for level in range(1, contents.levels):
        records = np.frombuffer(found, np.uint8, offset=start + 4 * contents.place(f"raw.{level}")[1])
        for ours, theirs in zip(contents.planes(records, level), contents.planes(expected.records(level), level)):
            errors = np.abs(ours / np.iinfo(ours.dtype).max - theirs / np.iinfo(ours.dtype).max) * 255
            # Renormalising magnifies that where normals nearly cancel out.
            assert errors.max() < 8 and np.mean(errors > 3.1) < 0.005
            assert level > 1 or errors.mean() < 0.4


def with_word(data, word, value):
    """A file with one word of its header changed, and a checksum that hides the change."""
    return resealed(data[: 4 * word] + struct.pack("<I", value % 2**32) + data[4 * word + 4 :])


def mutations(data, count, seed=0):
    """Damaged copies. Most have a right checksum on the header, so that the checks behind it are reached."""
    rng, words = np.random.default_rng(seed), np.frombuffer(data, "<u4").tolist()
    directory = 4 * layout.FIXED_WORDS, 4 * words[layout.WORD_HEADER]
    found = [data[:length] for length in (12, 35, 36, directory[1], len(data) - 4, len(data) - 1)] + [data + bytes(4)]
    found.append(with_word(data[:-4], layout.WORD_FILE, len(words) - 1))
    for word in layout.WORD_HEADER, layout.WORD_INFLATED, layout.WORD_TILES, layout.WORD_PLAN:
        found += [with_word(data, word, value) for value in (words[word] - 1, words[word] + 1, 2**31 - 1, -1)]
        found.append(with_word(data, word, words[word] // 2))
    while len(found) < count:
        copy, way = bytearray(data), len(found) % 8
        at = rng.integers(*((12, directory[1]), (directory[1], len(data)), directory)[min(way, 2)])
        if way == 7:
            copy[at : at + 4] = rng.bytes(len(copy[at : at + 4]))
        else:
            copy[at] ^= 1 << rng.integers(8)
        found.append(resealed(copy) if way > 1 else bytes(copy))
    return [each for each in found if each != data]
