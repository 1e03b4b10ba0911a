"""Download files: what goes in comes out, in fewer bytes, and damage is refused."""

import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shadenet as sn
from shadenet.formats import ntex
from shadenet.formats.ntex.download import deflate, inflate, layout, round_weights
from shadenet.formats.ntex.download.tiles import Inflater
from shadenet.formats.ntex.download.weights import step_size, weight_values
from tests.support import download_reader
from tests.support.download_files import KINDS, download_file, exact_file, flat_art, mutations, wide_file, with_word
from tests.support.materials import FROZEN
from tests.support.ntex_files import contents
from tests.support.random_files import exact_contents, random_file, realtime_contents


@pytest.mark.quick
def test_a_download_file_opens_as_the_file_that_it_was_made_from():
    plain = FROZEN.read_bytes()
    data = deflate(plain)
    file = ntex.File(data, "a")
    assert ntex.File(data, "a").deflated and not ntex.File(plain, "a").deflated and len(data) < 0.8 * len(plain)
    assert (file.data, file.inflated, file.deflated) == (data, plain, True)
    for name, image in sn.Texture(plain).decode(device="cpu").items():
        np.testing.assert_array_equal(sn.Texture(data).decode(device="cpu")[name], image)


@pytest.mark.quick
def test_the_frozen_download_inflates_to_the_same_bytes_for_ever():
    """It has both predictors, and weights with a step. Never write it again."""
    data = FROZEN.with_name("bricks-v2-deflated.ntex").read_bytes()
    assert zlib.crc32(ntex.File(data, "a").inflated) == 0x443A2643


@settings(max_examples=12)
@given(contents())
def test_any_compact_file_comes_back_whole(described):
    plain = random_file(described)
    assert inflate(deflate(plain), "a") == plain


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_inflates_as_documented(kind):
    assert download_reader.inflate(download_file(kind)) == inflate(download_file(kind), "a")


def test_exact_maps_of_every_depth_come_back_whole():
    plain = random_file(exact_contents((21, 10)))
    assert inflate(download_file("mixed"), "a") == plain


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 260, 2), (105, 1, 3), (89, 87, 4)])
@pytest.mark.parametrize("sample", ["uint8", "uint16"])
def test_codes_that_jump_between_their_ends_come_back_whole(shape, sample):
    top = np.iinfo(sample).max
    plain = exact_file(np.random.default_rng(0).choice([0, 1, top // 2, top // 2 + 1, top], shape).astype(sample))
    assert inflate(deflate(plain), "a") == plain


@pytest.mark.parametrize("spread", [0.2, 1, 12])
def test_independent_codes_take_within_two_percent_of_their_entropy(spread):
    texels = np.rint(np.random.default_rng(0).laplace(128, spread, (512, 512, 1))).clip(0, 255).astype(np.uint8)
    counts = np.unique(texels, return_counts=True)[1]
    entropy = -(counts * np.log2(counts / texels.size)).sum() / 8
    assert entropy < len(deflate(exact_file(texels))) < 1.02 * entropy + 400


def test_neighbours_and_earlier_features_predict_codes():
    steps = np.random.default_rng(0).choice([-1, 0, 1], (2, 256, 1, 1))
    texels = (128 + steps[0].cumsum(0) + steps[1].cumsum(0).transpose(1, 0, 2)).astype(np.uint8).repeat(3, 2)
    assert 8 * len(deflate(exact_file(texels))) < 0.1 * texels.size


def test_flat_colours_cost_next_to_nothing():
    assert 8 * len(deflate(exact_file(flat_art(256, 256)))) < 0.16 * 256**2


def test_weights_inflate_to_what_round_weights_gives():
    plain = ntex.File(wide_file((20, 12)), "a")
    before = plain.contents.model.views(plain.parameters())
    columns = np.where(np.arange(before["layers.0.weight"].shape[1]) < 5, 0.25, 0.03)
    steps = {"layers.0.weight": columns, "layers.1.bias": 1e-4, plain.contents.parameters("gain")[0].name: 0.1}
    file = ntex.File(deflate(plain.data, steps), "a")
    for name, values in file.contents.model.views(file.parameters()).items():
        np.testing.assert_array_equal(
            values, round_weights(before[name], steps[name]) if name in steps else before[name]
        )
    assert np.abs(round_weights(before["layers.0.weight"], columns) - before["layers.0.weight"]).max(
        0
    ) == pytest.approx(columns / 2, rel=0.6)


@pytest.mark.quick
@given(st.integers(0, 2**16 - 1), st.integers(1, layout.MAX_STEP))
def test_the_decoder_makes_the_float16_that_the_encoder_expects(code, step_code):
    assert Inflater().weight_bits(code, step_code) == weight_values(np.array([code]), step_code).view(np.uint16)[0]


@given(st.floats(-3e4, 3e4), st.integers(1, layout.MAX_STEP - 12))
def test_rounding_weights_again_changes_nothing(steps, step_code):
    step = step_size(step_code)
    once = round_weights(np.array([steps * step]), step)
    assert round_weights(once, step) == once


def test_what_cannot_be_deflated_is_refused():
    with pytest.raises(sn.InputError, match="Only a compact file"):
        deflate(random_file(realtime_contents()))
    with pytest.raises(sn.InputError, match="Use a larger step"):
        deflate(wide_file((8, 8)), 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_refused_by_name_or_decodes_as_before(kind):
    """A change behind a mended checksum can be harmless, such as one to a table that no code uses."""
    data = download_file(kind)
    plain, damaged, harmless = inflate(data, "a"), mutations(data, 500), 0
    for each in damaged:
        try:
            assert ntex.File(each, "wall.ntex").inflated == plain
            harmless += 1
        except sn.InputError as error:
            assert str(error).startswith("wall.ntex ")
    assert harmless < 0.1 * len(damaged)


def test_every_changed_byte_and_every_truncation_is_refused():
    data = download_file("flat")
    for at in range(len(data)):
        for each in data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]:
            with pytest.raises(sn.InputError, match=r"^wall\.ntex "):
                ntex.File(each, "wall.ntex")


def test_a_short_file_cannot_ask_for_much_memory():
    data = download_file("flat")
    with pytest.raises(sn.InputError, match="its directory is invalid"):
        inflate(with_word(data, layout.WORD_INFLATED, len(data) // 4 * layout.MAX_EXPANSION + 1), "a")


def test_a_plain_image_is_padded_to_the_limit_of_expansion():
    texels = np.zeros((2048, 2048, 1), np.uint8)
    plain = exact_file(texels)
    data = deflate(plain)
    assert inflate(data, "a") == plain and len(plain) / layout.MAX_EXPANSION <= len(data) < 1000
