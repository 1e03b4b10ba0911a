"""shadenet-three.js, in Chromium."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import Error

import shadenet as sn
from shadenet.cli import main
from shadenet.codec.compact.plan import DECODERS, DEFAULT_LAYOUT
from shadenet.exports.general import pieces
from shadenet.formats.ntex.maps import Channel, Map
from tests.support.browser import EGL_FLAGS, chromium
from tests.support.browser.files import MAPS, SRGB, exact_file, map_images, random_file
from tests.support.browser.three import built_files, gltf, render_psnr, rgba, three_page
from tests.support.download_files import mipless_file, whole
from tests.support.exporting import fxc
from tests.support.materials import noise, shared

MANY = tuple(Map(f"map {number}", "uint8", (Channel(0, 1), SRGB, Channel(0.5, 0.5))) for number in range(9))
TALL = noise(600, 512, 3)
FILES = {
    "all.ntex": random_file((21, 13), MAPS, DEFAULT_LAYOUT, DECODERS[0]),
    "color.ntex": random_file((16, 16), (Map("color", "uint8", (SRGB,) * 3),), "2x2x4m+8x4x4b"),
    "many maps.ntex": random_file((8, 6), (*MANY, Map("small", "uint8", (SRGB,) * 4, (3, 2))), "2x2x4m", decoded=2),
    "flat.ntex": random_file((8, 6), MAPS[:1], levels=1),
    "broken.ntex": b"<html>Not found</html>",
}


def model(references, *, fallback=False, uri="many%20maps.ntex"):
    return gltf(references, uri, fallback=fallback, sampler={"magFilter": 9728, "wrapS": 33648})


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def files():
    def slope(name, green):
        return exact_file({name: np.full((2, 2, 3), (128, green, 230), np.uint8)})

    Image.new("RGB", (2, 2)).save(png := io.BytesIO(), "PNG")
    first = [{"file": 0, "map": 0}]
    return {name.replace(" ", "%20"): data for name, data in FILES.items()} | {
        "mipless.ntex": mipless_file((275, 58)),
        "whole.ntex": whole(mipless_file((275, 58))),
        "gl.ntex": slope("normal_gl", 204),
        "dx.ntex": slope("normal_dx", 51),
        "leaf.ntex": exact_file({"color": sn.MapSource(noise(4, 4, 4), cutoff=0.25)}),
        "solid.ntex": exact_file({"color": np.full((4, 4, 4), 255, np.uint8), "ao": noise(4, 4, 1)}),
        "tall.ntex": exact_file({"color": TALL}),
        "fallback.png": png.getvalue(),
        "many.gltf": model([{"file": 0, "map": number} for number in range(10)], fallback=True),
        "optional.gltf": model(first, fallback=True, uri="broken.ntex"),
        "required.gltf": model(first, uri="broken.ntex"),
        "no-map.gltf": model([{"file": 0, "map": 10}]),
        "no-file.gltf": model([{"file": 1, "map": 0}]),
    }


@pytest.fixture(scope="module")
def call(browser, files):
    with three_page(browser, files) as call:
        yield call


def assert_holds(found, expected):
    """To within rounding to a byte, or to a half."""
    found = np.reshape(found, (*expected.shape[:2], -1))[..., : expected.shape[2]]
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=0.51 / 255)


def test_roles_fill_a_standard_material(call):
    found = call("material", "all.ntex")
    textures = found.pop("textures")
    assert found == {
        "type": "MeshStandardMaterial",
        "transparent": True,
        "alphaTest": 0,
        "metalness": 1,
        "displacementScale": 0,
        "emissive": 0xFFFFFF,
    }
    spaces = {"map": "srgb", "normalMap": "", "roughnessMap": "", "metalnessMap": "", "displacementMap": ""}
    assert {slot: each["colorSpace"] for slot, each in textures.items()} == spaces | {"emissiveMap": "srgb-linear"}
    assert textures["map"]["wrap"] == ["RepeatWrapping", "ClampToEdgeWrapping"]
    chains = [map_images(FILES["all.ntex"], number) for number in range(5)]
    for mip, (color, normal, packed, height, glow) in enumerate(zip(*chains)):
        x, y = np.moveaxis(2 * normal - 1, 2, 0)
        expected = {"map": color, "emissiveMap": glow, "displacementMap": height}
        vectors = np.dstack([x, -y, np.sqrt(np.maximum(0, 1 - x**2 - y**2))])
        expected["normalMap"] = vectors / np.linalg.norm(vectors, axis=2, keepdims=True) / 2 + 0.5
        expected["roughnessMap"] = np.dstack([np.ones_like(x), 1 - packed[..., 1], packed[..., 0]])
        for slot, values in expected.items():
            assert_holds(textures[slot]["mips"][mip], values)


def test_opacity_decides_how_the_material_is_drawn(call):
    leaf, solid = call("material", "leaf.ntex"), call("material", "solid.ntex")
    assert (leaf["alphaTest"], leaf["transparent"]) == (0.25, False)
    assert (solid["alphaTest"], solid["transparent"], list(solid["textures"])) == (0, False, ["map", "aoMap"])


def test_a_download_gets_the_mips_that_python_makes(call):
    """Its level 1 takes more than one row of the data texture."""
    found, expected = (call("material", name)["textures"] for name in ("mipless.ntex", "whole.ntex"))
    for slot in "map", "normalMap":
        assert len(found[slot]["mips"]) == 9
        errors = np.abs(np.concatenate(found[slot]["mips"][1:]) - np.concatenate(expected[slot]["mips"][1:]))
        assert errors.max() < 4.1 / 255 and errors.mean() < 0.1 / 255


def test_three_makes_the_mips_that_a_file_lacks(call):
    (top,) = call("material", "flat.ntex")["textures"]["map"]["mips"]
    assert_holds(top, map_images(FILES["flat.ntex"], 0)[0])


def test_an_image_of_several_bands_is_whole(call):
    script = """async () => {
        const { NtexLoader } = await import("./shadenet-three.js");
        return (await new NtexLoader().loadAsync("tall.ntex")).map.image.data.toHex();
    }"""
    found = np.frombuffer(bytes.fromhex(call.page.evaluate(script)), np.uint8).reshape(600, 512, 4)
    np.testing.assert_array_equal(found[::-1, :, :3], TALL)


@pytest.mark.parametrize("renderer", ["classic", "webgpu", "webgl"])
def test_every_renderer_draws_the_texels_upright(browser, files, renderer):
    with three_page(browser, files, renderer) as call:
        for flip, mip in (True, 0), (True, 1), (False, 2):
            picture = rgba(call("square", "color.ntex", flip, 16 >> mip))[..., :3]
            np.testing.assert_allclose(picture, 255 * map_images(FILES["color.ntex"], 0)[mip], atol=1.5)
        assert not call.page.logged


@pytest.mark.parametrize("flip", [True, False])
@pytest.mark.parametrize("file", ["gl.ntex", "dx.ntex"])
def test_a_normal_that_points_up_faces_a_light_above(call, file, flip):
    above, below = (rgba(call("square", file, flip, 4, [0, y, 1]))[..., :3].mean() for y in (1, -1))
    assert above > below + 60


def test_the_manager_waits_for_decoding_and_hears_of_errors(call):
    assert call("events", "color.ntex") == ["loaded"]
    manager, message = call("events", "broken.ntex")
    assert manager == "manager error" and message.startswith("broken.ntex is not an .ntex file")
    manager, message = call("events", "absent.ntex")
    assert manager == "manager error" and "404" in message


def test_gltf_textures_come_from_one_download_and_keep_their_samplers(call):
    fetched = []
    call.page.on("request", lambda request: fetched.append(request.url.rpartition("/")[2]))
    materials = call("modelMaterials", "many.gltf")
    assert fetched == ["many.gltf", "many%20maps.ntex"] and len(materials) == 10
    for number, material in enumerate(materials):
        texture = material["textures"]["emissiveMap"]
        assert_holds(texture.pop("mips")[0], map_images(FILES["many maps.ntex"], number)[0])
        assert texture == {"colorSpace": "srgb", "wrap": ["MirroredRepeatWrapping", "RepeatWrapping"], "nearest": True}


def test_an_optional_file_that_is_bad_gives_way_to_the_ordinary_texture(call):
    (material,) = call("modelMaterials", "optional.gltf")
    assert material["textures"]["emissiveMap"]["mips"] is None
    assert "broken.ntex is not an .ntex file" in call.page.logged[-1]


@pytest.mark.parametrize(
    ("name", "cause"), [("required", "is not an .ntex file"), ("no-map", "names map 10"), ("no-file", "has no file 1")]
)
def test_a_model_that_cannot_be_shown_is_explained(call, name, cause):
    with pytest.raises(Error, match=cause):
        call("modelMaterials", f"{name}.gltf")


def test_the_decoder_compiles_with_the_compiler_of_browsers_on_windows(tmp_path):
    """They translate WebGL's shaders to HLSL, statement by statement. Here the same pieces are printed as HLSL."""
    made = pieces("hlsl")
    holes = {"prefix": "ntex", "group": 0, "binding": 0, "channels": 16, "blocks": 8}
    text = re.sub(r"%(\w+)%", lambda hole: str(holes[hole[1]]), made["common"] + made["compact"])
    text = text.replace(", space0", "")
    text += "float4 main(float4 p : SV_Position) : SV_Target { return ntex_map(0, ntex_load(0, p.x, p.y, 0), 0); }"
    (tmp_path / "decoder.hlsl").write_text(text)
    ((code, messages),) = fxc.compile_all([(tmp_path / "decoder.hlsl", "ps_5_0")])
    assert 0 < len(code) < 100_000 and not messages


def test_wicker_renders_within_35_db_from_a_smaller_download(tmp_path):
    original = shared("gltf") / "ClearcoatWicker.glb"
    options = "--fallback", "none", "--bpp", "12", "--steps", "1000", "--no-mips", "--device", "cpu"
    with pytest.raises(SystemExit, match="0"):
        main(["build", str(original), "-o", str(tmp_path), *options])
    built = built_files(tmp_path)
    assert sum(path.stat().st_size for path in built.values()) < original.stat().st_size / 3
    with chromium(EGL_FLAGS) as browser, three_page(browser, built | {"original.glb": original}) as call:
        assert render_psnr(call, "original.glb", original.name, 512, [0]) >= 35
