"""`--codec download`: what it aims at, where it lands, and what it keeps without loss."""

import math
import re
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

import shadenet as sn
from shadenet.backends.cpu.device import CpuDevice
from shadenet.codec.compress import encode
from shadenet.codec.download import landing
from shadenet.codec.download.layouts import parse_grids
from shadenet.codec.download.plan import DEFAULT_BPP, DEFAULT_PSNR, Aim, plan
from shadenet.codec.download.spectrum import Spectrum, sample_blocks
from shadenet.codec.draft import Draft
from shadenet.codec.floors import Floor
from shadenet.codec.protocol import Outcome
from shadenet.codec.settings import Request
from shadenet.formats.ntex.contents import Network
from shadenet.material.procedural import bricks
from shadenet.quality.metrics import Quality
from tests.support.commands import run, run_json
from tests.support.materials import at_depth, decoded_psnr, described, fractions, mips, noise, save

# The materials that train have eight varying channels and one size, so that they share their kernels.
MAPS = dict(bricks(128).maps)


def planned(maps, **options):
    return plan(Draft(sn.Material(maps), Request(codec="download", **options), True))


def exact_names(contents):
    return [contents.maps[each.map].name for each in contents.exact]


def test_every_command_takes_the_file_and_bpp_lands(tmp_path):
    source, file = save(tmp_path / "in", {f"{name}.png": image for name, image in MAPS.items()}), tmp_path / "a.ntex"
    options = "--codec", "download", "--bpp", 3, "--steps", 1000, "--device", "cpu"
    _, made = run_json("compress", source, "-o", file, *options)
    assert 0.97 * 3 <= made["bpp"] == 8 * file.stat().st_size / 128**2 <= 3
    _, about = run_json("info", file)
    assert (about["codec"], about["version"], about["bytes"]) == ("download", 2, made["bytes"])
    assert about["inflated_bytes"] > about["bytes"] and about["video_memory"] == about["bcn_bytes"]
    assert run("decompress", file, "-o", tmp_path / "out", "--device", "cpu")[0] == 0
    written = {name: fractions(image) for name, image in sn.Material.load(tmp_path / "out").maps.items()}
    assert 35 < made["psnr"] == pytest.approx(decoded_psnr(written, MAPS), abs=1e-6)
    assert run_json("compare", source, file, "--device", "cpu")[1]["psnr"] == made["psnr"]
    texture = sn.load(file)
    assert texture.codec == "download" and bytes(texture) == file.read_bytes()
    for level, images in enumerate(mips(sn.Material(MAPS))):
        assert decoded_psnr(texture.decode(level, device="cpu"), images) > 25


@pytest.mark.long_training
def test_a_floor_on_every_map_lands(device):
    texture = sn.compress(sn.Material(MAPS), codec="download", map_psnr=34, steps=1000, device=device)
    decoded = {name: at_depth(image, MAPS[name]) for name, image in texture.decode(device="cpu").items()}
    assert 34 <= min(decoded_psnr(decoded, {name: image}) for name, image in MAPS.items()) <= 34.2


def test_a_seed_gives_the_same_bytes_with_any_number_of_threads():
    request = Request(codec="download", steps=300)
    files = {encode(sn.Material(MAPS), request, CpuDevice(threads)).file.data for threads in (1, 2, 5)}
    assert len(files) == 1


def test_the_minimum_that_a_refusal_names_can_be_met():
    with pytest.raises(sn.InputError, match="the minimum is") as refusal:
        planned(MAPS, bpp=0.1)
    least = float(re.search(r"minimum is (\d+\.\d+)", str(refusal.value))[1])
    assert sn.compress(sn.Material(MAPS), least, codec="download", steps=300, device="cpu").bpp <= least


def test_a_refusal_names_the_lossless_size_where_training_cannot_go_so_low(monkeypatch):
    image = noise(8, 8, 3).repeat(32, 0).repeat(32, 1) // 2 + (np.arange(256, dtype=np.uint8) // 50)[:, None]
    material = sn.Material({"color": image})
    lossless = sn.compress(material, 20, codec="download", mips=False, device="cpu").bpp
    too_large = Outcome(SimpleNamespace(data=bytes(60_000)), Quality({"color": {0: 1e-4}}))
    monkeypatch.setattr(landing, "land", lambda *_, **__: too_large)
    monkeypatch.setattr("shadenet.codec.download.plan._network_bytes", lambda contents: 0)
    with pytest.raises(sn.InputError, match=f"the minimum is {math.ceil(100 * lossless) / 100:.2f}"):
        sn.compress(material, lossless / 20 + 0.03, codec="download", mips=False, device="cpu")


def test_authored_mips_and_a_cut_outs_coverage_are_kept():
    y, x = np.indices((128, 128))
    stems = np.where((x + y // 3) % 16 < 5, 255, 0).astype(np.uint8)
    authored = [MAPS["roughness"][:: 2**level, :: 2**level] // (level + 1) for level in range(1, 4)]
    material = sn.Material(
        {"color": np.dstack([MAPS["color"], stems]), **{k: MAPS[k] for k in ("normal", "roughness")}}
    )
    roughness = material.parts["roughness"]._replace(levels=[MAPS["roughness"], *authored])
    material = material.with_parts({**material.parts, "roughness": roughness})
    texture = sn.compress(material, codec="download", steps=1000, device="cpu")
    for level, image in enumerate(authored, 1):
        decoded = texture.decode(level, device="cpu")
        assert decoded_psnr(decoded, {"roughness": image}) > 25
        assert np.mean(decoded["color"][..., 3] >= 0.5) == pytest.approx(5 / 16, abs=0.04)


def test_the_default_aims_at_a_quality_so_simple_content_is_tiny():
    y, x = np.indices((512, 512))
    smooth = np.rint(127 + 100 * np.sin((x + y / 3)[..., None] / (40, 50, 60))).astype(np.uint8)
    simple, rough = (planned({"color": image}) for image in (smooth, noise(512, 512, 3)))
    assert simple.aim.floors == rough.aim.floors == [Floor(None, DEFAULT_PSNR)]
    assert rough.expected_bytes == pytest.approx(DEFAULT_BPP * 512**2 / 8, rel=0.01)
    assert simple.expected_bytes < rough.expected_bytes / 10
    assert simple.contents.model.multiply_adds < rough.contents.model.multiply_adds / 3


def test_a_map_that_is_cheaper_without_loss_is_exact():
    """Flat tiles have too many colours for a palette, and edges that are costly in latents."""
    tiles = noise(20, 20, 3).repeat(26, 0).repeat(26, 1)[:512, :512]
    maps = {**bricks(512).maps, "decal_emissive": tiles}
    assert exact_names(planned(maps).contents) == ["decal_emissive"]
    assert not planned({**maps, "decal_emissive": sn.MapSource(tiles, exact=False)}).contents.exact
    assert not planned(maps, layout="default").contents.exact


@pytest.mark.parametrize(("sample", "options"), [("uint8", {"bpp": 60}), ("float32", {"bpp": 300}), ("uint16", {})])
def test_the_whole_material_is_lossless_where_that_fits_or_is_smaller(sample, options):
    image = noise(40, 30, 3, sample) if options else noise(3, 5, 3, sample)
    texture = sn.compress(sn.Material({"color": image}), codec="download", device="cpu", **options)
    np.testing.assert_array_equal(at_depth(texture.decode(device="cpu")["color"], image), fractions(image))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bpp": 0.1}, "the minimum is"),
        ({"layout": "2x4x3m"}, "not a download layout"),
        ({"decoder": "linear"}, "no l"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(sn.InputError, match=message):
        sn.compress(sn.Material(MAPS), codec="download", device="cpu", **options)


@pytest.mark.quick
def test_the_spectrum_gives_noise_its_known_rate_and_a_copy_none():
    blocks = sample_blocks(np.random.default_rng(0).normal(0, 0.1, (300, 300)))
    alone, twice = Spectrum([blocks]), Spectrum([blocks, blocks])
    # Gaussian noise needs one bit for each halving of the error's size.
    assert alone.cost(alone.step_for(math.inf, (0.1 / 16) ** 2)).bits == pytest.approx(4, abs=1)
    assert alone.cost(alone.step_for(2, 0)).bits == pytest.approx(2, abs=0.05)
    assert twice.cost(0.01).bits == pytest.approx(alone.cost(0.01).bits + 0.5, abs=0.1)


@pytest.mark.quick
@given(st.floats(0.8, 1.25), st.floats(0.7, 1.4), st.sampled_from([None, 38, 40, 42]), st.sampled_from([None, 10_000]))
@example(1.0, 1.25, 40, 10_000)
@example(1.2, 1.4, 40, 10_000)
@example(0.85, 0.7, 38, 10_000)
@example(0.8, 0.75, 38, 10_000)
def test_a_trainer_that_misses_its_goal_still_lands(size_bias, error_bias, psnr, budget):
    """The simulated files reach 40 dB at 10,000 bytes, and gain 6 dB with each doubling."""
    assume(psnr or budget)
    contents = replace(described(16, 16), network=Network(1, parse_grids("default"), 8, (16,)))

    def fit(contents, job, goal, measure, likely):
        size = min(goal.bits / 8 * size_bias, 100 / math.sqrt(goal.error * error_bias) if goal.error else math.inf)
        return landing.FittedDownload(np.full(contents.model.size, size), {"layers.0.bias": np.ones(1) * 64}, 1, 1.0)

    def assess(self, parameters, weight_steps):
        size, coarseness = parameters[0], weight_steps["layers.0.bias"][0] / 64
        file = SimpleNamespace(data=bytes(round(size * (1 - 0.003 * math.log2(coarseness)))))
        return Outcome(file, Quality({"a": {0: (100 / size) ** 2 * (1 + 0.003 * (coarseness**2 - 1))}}))

    task = SimpleNamespace(job=lambda *_: SimpleNamespace(request=Request()), draft=SimpleNamespace(request=None))
    with mock.patch.object(landing, "fit", fit), mock.patch.object(landing._Landing, "_assess", assess):
        found = landing.land(task, contents, Aim([Floor(None, psnr)] if psnr else [], budget or math.inf), True)
    size, quality = len(found.file.data), found.quality.psnr
    assert size <= (budget or math.inf) and found.steps <= (5 if psnr and budget else 3)
    # With two limits, a wide miss can come from either. The file may then end a little better than it had to be.
    tolerance = 0.7 if psnr and budget and error_bias < 0.9 else 0.2
    assert (budget and size >= 0.97 * budget) or (psnr and psnr <= quality <= psnr + tolerance)
