"""shadenet.js, in Chromium."""

import itertools
import re
import struct
import zlib
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given, settings

from shadenet.codec.compact.plan import DECODERS, DEFAULT_LAYOUT
from shadenet.errors import InputError
from shadenet.formats import ntex
from shadenet.formats.ntex.maps import SAMPLES, TABLE_ROLES, Channel, Map, Transfer
from shadenet.material.transfer import srgb_to_linear
from tests.support import random_files
from tests.support.browser import chromium, serving, tab
from tests.support.browser.files import COLOR, HEIGHT, MAPS, SRGB, bundled, map_images, random_file, with_word
from tests.support.download_files import mipless_file, whole
from tests.support.materials import FROZEN, FROZEN_EXACT, FROZEN_INT8, FROZEN_REALTIME
from tests.support.ntex_files import Reader, contents, random_arrays

WIDE = Map("wide", "uint8", (Channel(0, 1),) * 32)
CONSTANT = Map("constant", "float32", (Channel(-2.5, -2.5),) * 3)
SMALLER = Map("smaller", "uint8", (SRGB, Channel(0, 1)), (5, 3))
FILES = {
    "default": random_file((21, 13), MAPS, DEFAULT_LAYOUT, DECODERS[0]),
    "gained": random_file((37, 19), (COLOR,), "2x1x1m+4x3x5m+8x2x7m+16x1x8m", (9,), 128, (False, True), 6),
    "blended": random_file((70, 3), (HEIGHT,), "2x3x2b+4x1x6b+8x5x3b+16x2x4b+32x1x8b+64x9x7b", (5, 23, 8), 1),
    "widest": random_file((5, 4), (WIDE, CONSTANT), "4x32x4m+2x28x3m+8x2x4b", (256, *[7] * 7), 32, decoded=1),
    "raw": random_file((9, 6), MAPS),
    "constant": random_file((1, 1), (CONSTANT,)),
    "frozen": FROZEN.read_bytes(),
    "exact maps": random_files.random_file(random_files.exact_contents()),
    "only exact maps": random_files.random_file(random_files.exact_contents(network=False)),
    "frozen exact": FROZEN_EXACT.read_bytes(),
    "frozen int8": FROZEN_INT8.read_bytes(),
    "textures": random_file((21, 13), (*MAPS, SMALLER), "2x2x4m+8x4x4b"),
}
REALTIME = {
    "realtime": random_files.random_file(random_files.realtime_contents(wrap=(1, 0))),
    "linear": random_files.random_file(random_files.realtime_contents((21, 13), "bc7@1+bc1@2", (), mips=False)),
    "deep": random_files.random_file(random_files.realtime_contents((9, 30), "+".join(["bc1@1"] * 6), (64, 7))),
    "frozen realtime": FROZEN_REALTIME.read_bytes(),
}


@pytest.fixture(scope="module")
def call():
    files = {"/index.html": b"<link rel=icon href=data:,>", "/shadenet.js": bundled("shadenet.js").encode()}
    files |= {"/user.js": Path(__file__).parents[1] / "support" / "browser" / "webgpu.js"}
    files |= {f"/{quote(name)}": data for name, data in (FILES | REALTIME).items()}
    files |= {f"/mipless{network}": mipless_file(network=network) for network in (True, False)}
    with chromium() as browser, tab(browser) as page, serving(files) as url:
        page.goto(f"{url}index.html")

        def call(function, argument, spelled="x"):
            return page.evaluate(f"async (x) => (await import('./user.js')).{function}({spelled})", argument)

        yield call
        assert all("404" in line for line in page.logged)


def describe(call, data, spelled="Uint8Array.fromHex(x)"):
    return call("describe", data.hex(), spelled)


def found_and_expected(data, values):
    """Up to a thousand texels, spread over the levels."""
    reader = Reader(data)
    places = [(x, y, mip) for mip, (w, h, *_) in enumerate(reader.levels) for y in range(h) for x in range(w)]
    rows = range(0, len(places), 1 + len(places) // 1000)
    expected = np.array([list(itertools.chain(*reader.texel(*places[row]).values())) for row in rows])
    return np.reshape(values, (len(places), -1))[rows], expected


@pytest.mark.parametrize("name", [name for name in FILES if name != "textures"])
def test_decoder_matches_the_reference_for_any_profile(call, name):
    found, expected = found_and_expected(FILES[name], call("levels", name))
    assert name == "constant" or len(np.unique(expected)) > 100
    np.testing.assert_allclose(found, expected, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("network", [True, False])
def test_an_uploaded_download_gets_its_mips(call, network):
    found, expected = found_and_expected(whole(mipless_file(network=network)), call("levels", f"mipless{network}"))
    np.testing.assert_allclose(found, expected, atol=3.1 / 255)
    assert np.abs(found - expected).mean() < 0.1 / 255


@pytest.mark.parametrize("has_bc", ["true", "false"])
@pytest.mark.parametrize("name", REALTIME)
def test_realtime_decoder_matches_the_reference_with_and_without_bc(call, name, has_bc):
    """A sampler rounds the latents and its weights to about 8 bits."""
    found, expected = found_and_expected(REALTIME[name], call("levels", name, f"x, {has_bc}"))
    assert expected.std(0).max() > 0.05
    errors = np.abs(found - expected) / np.maximum(1, expected.max(0))
    assert errors.max() < 0.03 and errors.mean() < 0.002


def test_a_realtime_file_decodes_into_textures(call):
    found = np.reshape(call("textures", "realtime")["normal"]["values"], (-1, 4))
    expected = np.concatenate([mip.reshape(-1, 4) for mip in map_images(REALTIME["realtime"], 1)])
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_textures_hold_each_map_at_its_own_size_in_linear_light(call):
    found = call("textures", "textures")
    formats = ["rgba8unorm-srgb", "rgba8unorm", "rgba8unorm", "rgba16float", "rgba16float", "rgba16float"]
    assert [each["format"] for each in found.values()] == formats
    for number, each in enumerate((*MAPS, SMALLER)):
        values = np.concatenate([mip.reshape(-1, len(each.channels)) for mip in map_images(FILES["textures"], number)])
        encoded = [channel.transfer == Transfer.SRGB for channel in each.channels]
        expected = np.tile([0.0, 0, 0, 1], (len(values), 1))
        expected[:, : len(each.channels)] = np.where(encoded, srgb_to_linear(values), values)
        # Half a code of sRGB is up to 0.0045 in linear light.
        error = {"rgba8unorm-srgb": 0.006, "rgba8unorm": 0.002, "rgba16float": 1e-5}[formats[number]]
        np.testing.assert_allclose(np.reshape(found[each.name]["values"], (-1, 4)), expected, rtol=1e-3, atol=error)


@settings(max_examples=30)
@given(contents())
def test_every_valid_file_is_described(call, described):
    data = ntex.write(described, *random_arrays(described))
    found = describe(call, data)
    assert (found["width"], found["height"], found["mips"]) == (*described.size, described.levels)
    assert (tuple(found["wrap"]), found["bpp"]) == (described.wrap, 8 * len(data) / described.texels)
    for theirs, ours in zip(found["maps"], described.maps, strict=True):
        assert (theirs["name"], theirs["sample"]) == (ours.name, ours.sample)
        assert (theirs["width"], theirs["height"]) == described.map_size(ours)
        assert [each["cutoff"] for each in theirs["channels"]] == [each.cutoff for each in ours.channels]


def test_every_role_transfer_and_sample_has_its_name(call):
    channels = [Channel(0, 1, role=role) for role in TABLE_ROLES]
    channels += [Channel(0, 1, transfer, knee=float(transfer == Transfer.HDR)) for transfer in Transfer]
    maps = (Map("all", "float32", tuple(channels)), *(Map(each, each, (Channel(0, 1),)) for each in SAMPLES))
    everything, *others = describe(call, random_file((2, 2), maps))["maps"]
    assert [(each["role"], each["transfer"]) for each in everything["channels"]] == [
        (each.role.name.lower(), each.transfer.name.lower()) for each in channels
    ]
    assert tuple(each["sample"] for each in others) == SAMPLES


@pytest.mark.parametrize(
    "spelled",
    [
        "Uint8Array.fromHex(x).buffer",
        "Uint8Array.fromHex('00' + x + '00').subarray(1, -1)",
        "new Blob([Uint8Array.fromHex(x)])",
        "new Response(Uint8Array.fromHex(x))",
        "new URL('raw', location)",
    ],
)
def test_any_kind_of_source_loads(call, spelled):
    assert describe(call, FILES["raw"], spelled)["width"] == 9


GOOD = FILES["textures"]
LAYERS, GRIDS = struct.unpack_from("<I4xI", GOOD, 4 * 24)
BAD = {
    "empty": (b"", "is not an .ntex file"),
    "image": (b"\x89PNG" + GOOD[4:], "is not an .ntex file"),
    "stub": (GOOD[:7], "truncated to 7 bytes"),
    "short": (GOOD[:-1], "it is truncated"),
    "long": (GOOD + b"\n", "it is too long"),
    "version": (with_word(GOOD, 1, 3), "format version 3"),
    "feature": (with_word(GOOD, 2, 16), "features 0x10"),
    "header": (GOOD[:24] + b"\1" + GOOD[25:], "header does not match"),
    "section": (GOOD[:-1] + b"\1", r"section \d does not match"),
    "size": (with_word(GOOD, 6, 1 << 20), "contradict"),
    "rows": (with_word(GOOD, 23, 1 << 30), "contradict"),
    "names": (with_word(GOOD, 29, 5), "contradict"),
    "layer": (with_word(GOOD, LAYERS + 1, 1 << 30), "contradict"),
    "grid": (with_word(GOOD, GRIDS, 3), "contradict"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_explained(call, name):
    data, cause = BAD[name]
    assert re.match(
        f"NtexError: my.ntex .*{cause}", describe(call, data, "new File([Uint8Array.fromHex(x)], 'my.ntex')")
    )


def test_a_missing_file_and_a_wrong_argument_are_explained(call):
    assert re.match("NtexError: Cannot fetch .*absent.ntex.* 404", call("describe", "absent.ntex"))
    assert re.match("NtexError: .* not from undefined", call("describe", None, ""))


def mutations(data, count, seed):
    """One word of the header or of a section is changed, and the checksums are made right again."""
    rng, reader = np.random.default_rng(seed), Reader(data)
    for _ in range(count):
        # The names are left alone, since only Python reads all of them.
        first, end = (0, reader.words[28]) if rng.random() < 0.8 else (reader.words[4], len(reader.words))
        index = int(rng.integers(first, end))
        word = reader.words[index]
        choices = [0, 1, word + 1, word - 1, 2 * word, word ^ 1 << int(rng.integers(32)), 0x7F807C00, -1]
        changed = with_word(data, index, choices[rng.integers(len(choices))] % 2**32)
        for row, (_, start, words, _) in enumerate(reader.sections):
            if start <= index < start + words:
                checksum = zlib.crc32(changed[4 * start :][: 4 * words])
                changed = with_word(changed, reader.words[16] + 4 * row + 3, checksum)
        yield changed


def python_accepts(data):
    try:
        ntex.File(data, "mutant")
    except InputError:
        return False
    return True


@pytest.mark.parametrize("name", ["textures", "exact maps", "realtime"])
def test_altered_files_get_the_verdict_that_python_gives(call, name):
    data = (FILES | REALTIME)[name]
    mutants = list(mutations(data, 300, seed=0))
    verdicts = call("verdicts", [each.hex() for each in mutants])
    assert 150 < sum(map(bool, verdicts)) < 300
    for mutant, verdict in zip(mutants, verdicts):
        changed = np.flatnonzero(np.frombuffer(mutant, "<u4") != np.frombuffer(data, "<u4"))
        assert (verdict is None) == python_accepts(mutant), (changed, verdict)
        assert verdict is None or verdict.startswith("NtexError: The data ")
