"""The real Godot imports .ntex files through the add-on, packs a game, and draws from that pack."""

import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import shadenet as sn
from shadenet.formats import ntex
from shadenet.formats.ntex.contents import Contents
from shadenet.formats.ntex.download import deflate
from shadenet.formats.ntex.maps import Channel, Map, Role
from shadenet.formats.ntex.schema import HEADER
from shadenet.material.procedural import bricks
from tests.support.commands import run
from tests.support.disks import assert_full_disk_loses_nothing
from tests.support.download_files import download_file, mipless_file, with_word
from tests.support.exporting.checks import random_material
from tests.support.exporting.godot_materials import CUT_OUT, SOLID, differences, standard
from tests.support.exporting.samples import NETWORK
from tests.support.materials import FROZEN
from tests.support.random_files import random_file, realtime_contents
from tests.support.toolchains import godot

SETTINGS = """config_version=5
[editor_plugins]
enabled=PackedStringArray("res://addons/shadenet/plugin.cfg")
[rendering]
renderer/rendering_method="{method}"
[shadenet]
import/command="{command}"
"""
PRESET = """[preset.0]
name="game"
platform="Linux"
export_filter="all_resources"
include_filter=""
exclude_filter=""
runnable=true
[preset.0.options]
binary_format/embed_pck=false
"""
RGBA8, BC5, BC7, BC6H = 5, 21, 22, 24
"""Godot's numbers for the formats of images."""
SHADENET = shutil.which("shadenet", path=Path(sys.executable).parent)


@pytest.fixture(scope="module")
def wall():
    """A trained compact file whose sides are whole blocks, with a smaller map and light above 1."""
    maps = {name: image[:32, :48] for name, image in bricks(256).maps.items()}
    maps["normal"] = sn.MapSource(maps["normal"], role="normal_dx")
    maps["roughness"] = maps["roughness"][::2, ::2]
    glow = np.float16(np.linspace(0, 1.1, 48)[:, None] ** 8 * np.ones((32, 1, 3)))
    maps["emission"] = sn.MapSource(glow, exact=False)
    return bytes(sn.compress(sn.Material(maps), device="cpu", effort="fast"))


def imported(project, method, files, command=SHADENET, faults=False):
    """Make a project of these files, and return what Godot prints as it imports them."""
    (project / "project.godot").write_text(SETTINGS.format(method=method, command=command))
    assert run("godot-addon", project)[0] == 0
    for name, data in files.items():
        (project / f"{name}.ntex").write_bytes(data)
    return godot.run(project, "--import", faults=faults)


def beside_its_maps(project, name, mip=0, **more):
    shot = standard(project, name, mip)
    return shot | more, {"size": shot["size"], "material": f"res://{name}.ntex"}


def formats(project, name):
    return list(
        map(int, re.search(rf"{name}.ntex has formats \[(.*)\]", (project / "render.log").read_text())[1].split(","))
    )


def is_placeholder(path):
    with Image.open(path) as picture:
        return {color for _, color in picture.convert("RGB").getcolors()} == {(0, 0, 0), (255, 0, 255)}


def test_an_exported_game_decodes_every_codec_on_load(wall, tmp_path):
    download = deflate(wall)
    files = {"wall": wall, "download": download, "realtime": random_file(realtime_contents((64, 32), maps=SOLID))}
    file = ntex.File(wall, "wall")
    contents = replace(file.contents, network=replace(file.contents.network, int8=True))
    raw = [file.records(level) for level in range(contents.decoded_levels, contents.levels)]
    files["int8"] = ntex.write(contents, raw, file.parameters())
    files["mipless"] = mipless_file((64, 32), least_opacity=1)
    faulty = {
        "flipped": (wall[:-300] + b"\x55" + wall[-299:], "a section does not match"),
        "newer": (with_word(wall, HEADER.index("version"), 3), "format version 3"),
        "tile": (download[:-40] + bytes(40), "cannot be inflated"),
    }
    log = imported(
        tmp_path, "mobile", files | {name: data for name, (data, _) in faulty.items()}, "absent", faults=True
    )
    assert re.findall(r"ERROR: shadenet: res://(\w+)", log) == ["flipped", "newer"]
    (tmp_path / "export_presets.cfg").write_text(PRESET)
    godot.run(tmp_path, "--export-pack", "game", tmp_path / "game.pck")
    pack = (tmp_path / "game.pck").read_bytes()
    assert all(pack.count(files[name]) == 1 for name in files)

    pairs = {name: beside_its_maps(tmp_path, name) for name in files}
    pairs["download"][1]["threaded"] = True
    pairs["mip 2"] = beside_its_maps(tmp_path, "wall", 2)
    pairs["made mip 2"] = beside_its_maps(tmp_path, "mipless", 2)
    pairs |= {name: [{"size": (8, 8), "material": f"res://{name}.ntex"}] * 2 for name in faulty}
    shutil.rmtree(tmp_path / ".godot")
    found = differences(tmp_path, "mobile", pairs, pack=tmp_path / "game.pck", faults=True)
    assert np.abs(found["realtime"]).max() <= 3 and np.array_equal(found["wall"], found["download"])
    assert max(np.abs(found[name]).mean() for name in ("wall", "int8")) < 1.5 and np.abs(found["mip 2"]).mean() < 3
    assert np.abs(found["made mip 2"]).mean() < 3
    assert formats(tmp_path, "wall") == [BC7, BC5, BC7, BC6H]
    for number, (name, (_, message)) in enumerate(faulty.items(), len(files) + 2):
        assert re.search(rf"res://{name}.ntex .*{message}", (tmp_path / "render.log").read_text())
        assert is_placeholder(tmp_path / f"shot{2 * number}.png")


def test_forward_plus_draws_cut_outs_and_odd_sizes(tmp_path):
    leaf = realtime_contents((32, 32), "bc7@1+bc1@2", (6, 5), CUT_OUT, mips=False, wrap=(1, 0))
    glaze = Map(
        "glaze", "float16", (*[Channel(0, 0.4, role=Role.COLOR)] * 3, Channel(0.4, 1, role=Role.OPACITY, cutoff=0.5))
    )
    odd = Contents((21, 10), 5, (False, False), (glaze, *SOLID[1:]), NETWORK)
    imported(tmp_path, "forward_plus", {"odd": bytes(random_material(odd)), "leaf": bytes(random_material(leaf))})
    found = differences(
        tmp_path, "forward_plus", {name: beside_its_maps(tmp_path, name, cutoff=0.5) for name in ("odd", "leaf")}
    )
    # Rounding moves a few pixels across the cutoff.
    assert all(np.percentile(np.abs(each), 99) <= 3 for each in found.values())
    assert formats(tmp_path, "odd") == [RGBA8] * 4


def test_without_compute_a_file_is_converted_at_import(wall, tmp_path):
    name = "wall $(false) `x`"
    files = {name: deflate(wall), "realtime": random_file(realtime_contents((64, 32), widths=(), maps=SOLID))}
    files["odd"] = bytes(random_material(Contents((21, 10), 5, (True, True), SOLID, NETWORK)))
    log = imported(tmp_path, "gl_compatibility", files)
    assert re.findall(r"res://(.*).ntex was converted", log) == ["odd", name]
    found = differences(tmp_path, "gl_compatibility", {each: beside_its_maps(tmp_path, each) for each in files})
    assert max(np.abs(found[each]).max() for each in ("realtime", "odd")) <= 3 and np.abs(found[name]).mean() < 1.5


def test_no_header_upsets_the_scripts(tmp_path):
    """Each word gets wrong values behind a right checksum. A script's error would fail the run."""
    log = imported(tmp_path, "gl_compatibility", {"wall": FROZEN.read_bytes()}, "absent", faults=True)
    assert re.search("res://wall.ntex cannot be converted.*shadenet/import/command", log)
    rng, folder = np.random.default_rng(0), tmp_path / ".files"
    folder.mkdir()
    sound = FROZEN.read_bytes(), random_file(realtime_contents((8, 8), widths=(4,))), download_file("wide")
    for number, data in enumerate(sound):
        words = np.frombuffer(data, "<u4").tolist()
        copies = {"sound": data, "short": data[:-4], "stub": data[:9], "empty": b""}
        for word in range(min(words[HEADER.index("header_words")], 400)):
            for value in rng.choice([0, words[word] + 1, words[word] - 1, 2**31 - 1, -1, 300], 2, replace=False):
                copies[f"{word}={value}"] = with_word(data, word, int(value))
        copies["huge"] = with_word(with_word(data, HEADER.index("width"), 16384), HEADER.index("height"), 16384)
        for name, copy in copies.items():
            (folder / f"{number}_{name}").write_bytes(copy)
    script = Path(godot.__file__).with_name("godot_headers.gd")
    verdicts = dict(re.findall(r"file (\S+) (.*)", godot.run(tmp_path, "-s", script, "--", folder)))
    assert len(verdicts) == len(list(folder.iterdir()))
    assert "contradict" in verdicts["0_huge"]
    for number in range(len(sound)):
        assert [verdicts[f"{number}_{name}"] == "opens" for name in ("sound", "short", "stub", "empty")] == [
            True,
            False,
            False,
            False,
        ]


@pytest.mark.quick
def test_the_command_replaces_only_its_own_files(tmp_path):
    assert "holds project.godot" in run("godot-addon", tmp_path)[2]
    (tmp_path / "project.godot").touch()
    for project in tmp_path, tmp_path / "project.godot":
        assert run("godot-addon", project)[0] == 0
    assert_full_disk_loses_nothing(tmp_path, "godot-addon", tmp_path)
    (tmp_path / "addons/shadenet/materials.gd").write_text("mine")
    assert "--force" in run("godot-addon", tmp_path)[2]
    assert (tmp_path / "addons/shadenet/materials.gd").read_text() == "mine"
