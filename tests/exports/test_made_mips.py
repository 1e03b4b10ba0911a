"""The mips that a download file leaves out, as Python, the C++ header and the kernels make them."""

from dataclasses import replace

import numpy as np
import pytest

import shadenet as sn
from shadenet.codec.texture import Texture
from shadenet.exports import mips
from shadenet.formats import ntex
from shadenet.formats.ntex.download import deflate, inflate, layout
from shadenet.formats.ntex.made_mips import can_make_mips
from shadenet.formats.ntex.maps import Channel, Map, Role
from shadenet.material.mips import mip_chain
from shadenet.material.transfer import fractions, to_samples
from tests.support.commands import run
from tests.support.download_files import assert_has_the_mips_of, download_file, flat_art, mipless_file, whole, with_word
from tests.support.exporting import fxc, runtimes
from tests.support.exporting.checks import Export, build_cpp
from tests.support.exporting.inflating import make_mips
from tests.support.exporting.per_thread import COOPERATIVE, has_cooperative_vectors
from tests.support.exporting.vulkan_session import Session
from tests.support.toolchains import dxc

SIZES = (75, 38), (64, 1)
OPENER = """
#include "material_transcode.hpp"
int main(int, char** words) {
    material_File file = material_open(words[1]);
    if (file.error) return std::puts(file.error) < 0;
    std::ofstream(words[2], std::ios::binary).write(reinterpret_cast<char*>(file.words.data()), 4 * file.words.size());
}
"""


def test_python_filters_each_level_from_the_one_before_as_it_does_sources():
    texture, maps = Texture(mipless_file()), ntex.File(mipless_file(), "a").contents.maps
    for mip in range(1, texture.mips):
        before, found = (texture.decode(each, device="cpu") for each in (mip - 1, mip))
        for each in maps[:3]:
            _, expected = mip_chain(each, [to_samples(before[each.name], each.sample)], 2)
            np.testing.assert_array_equal(found[each.name], fractions(expected))


@pytest.mark.parametrize(
    "special",
    [
        Map("leaf", "uint8", (Channel(0, 1, role=Role.OPACITY, cutoff=0.5),)),
        Map("bent", "uint8", (Channel(0, 1, role=Role.NORMAL_OBJECT),) * 3),
        Map("ids", "uint8", (Channel(0, 1),), nearest=True),
        Map("small", "uint8", (Channel(0, 1),), (5, 3)),
        Map("light", "float16", (Channel(0, 1),)),
    ],
)
def test_a_map_whose_filter_a_shader_lacks_rules_it_out(special):
    contents = ntex.File(mipless_file(), "a").contents
    assert can_make_mips(contents) and not can_make_mips(replace(contents, maps=(*contents.maps, special)))


def test_a_file_whose_mips_cannot_be_made_is_refused():
    with pytest.raises(sn.InputError, match="No reader could make"):
        deflate(inflate(download_file("mixed"), "a"), makes_mips=True)
    with pytest.raises(sn.InputError, match="wall is damaged: its mips cannot be made"):
        ntex.File(with_word(download_file("mixed"), layout.WORD_FEATURES, layout.FEATURES), "wall")


@pytest.mark.parametrize("network", [True, False])
def test_info_counts_every_level_but_the_first_as_made(network, tmp_path):
    (tmp_path / "a.ntex").write_bytes(mipless_file(network=network))
    assert "7, of which 6 made on load" in run("info", tmp_path / "a.ntex")[1]


def test_cpp_makes_them_under_the_sanitizers(tmp_path):
    made = Export(Texture(mipless_file()), "cpp", tmp_path, blocks="none")
    assert build_cpp(tmp_path, made.path("main").read_text())(tmp_path).startswith("0 of ")
    run = build_cpp(tmp_path, OPENER, "-O1", "-pthread", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    for data in *map(mipless_file, SIZES), mipless_file(network=False):
        (tmp_path / "in").write_bytes(data)
        assert not run(tmp_path / "in", tmp_path / "out")
        assert_has_the_mips_of((tmp_path / "out").read_bytes(), data)
    (tmp_path / "in").write_bytes(with_word(download_file("flat"), layout.WORD_FEATURES, layout.FEATURES))
    assert "mips cannot be made" in run(tmp_path / "in", tmp_path / "out")


@pytest.mark.parametrize(
    ("target", "size", "options"),
    [("glsl", SIZES[1], {}), ("hlsl", SIZES[0], {}), ("glsl", SIZES[0], {"tile": None}), (COOPERATIVE, SIZES[0], {})],
)
def test_the_kernel_makes_them_in_several_jobs(webgpu, monkeypatch, tmp_path, target, size, options):
    if target == COOPERATIVE and not has_cooperative_vectors():
        pytest.skip("This needs a GPU with cooperative vectors.")
    monkeypatch.setattr(mips, "_JOB_TEXELS", 300)
    data = mipless_file(size)
    with Session() as gpu:
        tiles = ("8x8x8", "8") if "llvmpipe" in gpu.name else ("16x16x16", "32")
        made = Export(Texture(data), target, tmp_path, **dict(zip(("tile", "subgroup_size"), tiles if options else ())))
        assert made.path("data").read_bytes() == whole(data)
        assert_has_the_mips_of(make_mips(gpu, made, inflate(data, "a"))[0], data)


def test_flat_art_keeps_only_level_0_and_loses_nothing(webgpu, tmp_path):
    art = (
        flat_art(96, 128) // 2
        + (np.arange(128, dtype=np.uint8) // 8)[:, None]
        + np.uint8(np.arange(96) // 48)[:, None, None]
    )
    full, alone = (
        sn.compress(sn.Material({"color": art}), 30, codec="download", mips=on, device="cpu") for on in (True, False)
    )
    assert full.mips == 8 and full.bpp < 1.2 * alone.bpp
    np.testing.assert_array_equal(full.decode(device="cpu")["color"], fractions(art))
    with Session() as gpu:
        found, _ = make_mips(gpu, Export(full, "glsl", tmp_path), inflate(bytes(full), "a"))
    assert_has_the_mips_of(found, bytes(full))


def test_the_other_compilers_take_the_kernel(webgpu, tmp_path):
    wgsl, hlsl = (Export(Texture(mipless_file()), each, tmp_path / each) for each in ("wgsl", "hlsl"))
    device = runtimes.wgpu_device()
    module = device.create_shader_module(code=wgsl.path("mips").read_text())
    assert device.create_compute_pipeline(layout="auto", compute={"module": module})
    text = hlsl.path("mips").read_text().replace('#include "material.hlsli"', hlsl.path("include").read_text())
    hlsl.path("mips").write_text(text)
    [(code, messages)] = fxc.compile_all([(hlsl.path("mips"), "cs_5_0")])
    assert code, messages
    [result] = dxc.compile_all([dxc.Job(text, "cs_6_0", "main", [], {}, ["-WX"])])
    assert result.ok, result.messages
