"""Exported training shaders, step by step beside `Trainer`."""

import contextlib
import re

import numpy as np
import pytest

import shadenet as sn
from shadenet.check import judge, load_profile, read_dxil
from shadenet.spec.model import ModelSpec
from tests.support import cases
from tests.support.commands import run, run_json
from tests.support.exporting import fxc, runtimes, samples
from tests.support.exporting.checks import assert_within
from tests.support.exporting.per_thread import COOPERATIVE, LINALG, has_cooperative_vectors
from tests.support.exporting.training import Emulated, Vulkan, Wgpu
from tests.support.toolchains import dxc

pytestmark = pytest.mark.usefixtures("webgpu")
BATCH = 300
MIXED = sn.Composite(
    [(sn.HashGrid(3, 2, 4, log2_size=6), (0, 1)), (sn.Frequency(1), (2,)), (sn.VertexGrid(3, 3), (2,))]
)
GRID = ModelSpec(3, 3, MIXED, sn.MLP((9, 17), activation="silu", output_activation="sigmoid"))
WIDE = ModelSpec(2, 2, sn.Frequency(2), sn.MLP((70, 67), activation="sigmoid", bias=False))
DEEP = ModelSpec(2, 2, sn.Frequency(9), sn.MLP((64, 47, 20), activation="relu"))
MANY_AXES = ModelSpec(7, 2, sn.HashGrid(2, 2, 2, log2_size=6), sn.MLP(5, 1, "silu"))
TABLE = ModelSpec(2, 4, sn.DenseGrid(2, 2, 4), None)
ADAM = {"optimizer": sn.Adam(1e-2, epsilon=1e-4), "schedule": sn.CosineDecay(9, warmup=2)}
SGD = {"optimizer": sn.SGD(0.3, 0.9, l2=0.01), "loss": sn.Loss("huber", 0.3, output_weights=[1, 0.5])}
LION = {"optimizer": sn.Lion(1e-3, weight_decay=0.1), "loss": "relative_l2_luminance", "sparse": False}


@contextlib.contextmanager
def hosted(host, trainer, target, folder, **options):
    if target == COOPERATIVE and host is Vulkan and not has_cooperative_vectors():
        pytest.skip("This needs a GPU with cooperative vectors.")
    sn.export(trainer, target, folder, prefix="net", train=True, batch=BATCH, **options)
    with contextlib.closing(host(folder / "net.json")) as made:
        yield made


def batch(spec, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((BATCH, spec.inputs), np.float32)
    return x, (0.5 + 0.4 * np.sin(3 * x[:, :1] + np.arange(spec.outputs))).astype(np.float32)


def assert_follows(host, trainer, start, share):
    """Each value must lie within `share` of the largest move in its array."""
    trained = sn.load_trained(host.path, host.read("parameters").tobytes(), device="cpu").weights
    for name, expected in trainer.model.weights.items():
        moved = np.abs(expected - start[name]).max()
        assert moved > 0
        np.testing.assert_allclose(trained[name], expected, rtol=0, atol=share * moved, err_msg=name)


@pytest.mark.parametrize(
    ("target", "host", "spec", "recipe", "options"),
    [
        ("wgsl", Wgpu, MANY_AXES, SGD, {}),
        ("wgsl", Wgpu, GRID, ADAM, {"gradient": True}),
        ("wgsl", Wgpu, TABLE, LION, {"offset": 256, "binding": 2}),
        ("hlsl", Vulkan, GRID, LION, {}),
        ("glsl", Vulkan, WIDE, SGD, {}),
        ("glsl", Vulkan, GRID, ADAM, {"precision": "fp16", "offset": 128}),
        (LINALG, Emulated, GRID, ADAM, {}),
        (COOPERATIVE, Emulated, WIDE, SGD, {}),
        (COOPERATIVE, Emulated, GRID, ADAM, {}),
        (COOPERATIVE, Emulated, DEEP, SGD, {}),
        (COOPERATIVE, Vulkan, DEEP, SGD, {}),
        (COOPERATIVE, Vulkan, WIDE, SGD, {}),
        (COOPERATIVE, Vulkan, GRID, ADAM, {}),
    ],
)
def test_the_shaders_follow_the_trainer(target, host, spec, recipe, options, tmp_path):
    """They take over after two steps, with the moments. One step has a NaN, and one the caller's own gradient."""
    trainer = sn.Trainer(samples.model(spec), **recipe)
    for seed in range(2):
        trainer.step(*batch(spec, seed))
    in_halves, start = target in (LINALG, COOPERATIVE) or "precision" in options, trainer.model.weights
    with hosted(host, trainer, target, tmp_path, **options) as shaders:
        for seed in range(2, 6):
            shaders.step(*batch(spec, seed))
            expected = trainer.step(*batch(spec, seed))
            assert shaders.control("loss") == pytest.approx(expected, rel=1e-2 if in_halves else 1e-4)
        for spoilt in 0, 1:
            before, arrays = [shaders.read(name).copy() for name in ("data", "parameters", "moments")], batch(spec, 6)
            arrays[spoilt][17, 0] = np.nan
            shaders.step(*arrays)
            assert np.isnan(shaders.control("loss"))
            for name, words in zip(("data", "parameters", "moments"), before):
                assert (shaders.read(name) == words).all()
        x, gradient = batch(spec, 7)[0], 0.05 * cases.noise((BATCH, spec.outputs))
        shaders.step(x, gradient, "backpropagate")
        trainer.step_with_gradient(x, gradient / BATCH)
        assert (shaders.control("steps"), shaders.control("skipped")) == (7, 2)
        assert_follows(shaders, trainer, start, 2e-2 if in_halves else 1e-3)


OWN_SHADER = """
layout(std430, net_BINDING(1)) buffer A { float xs[]; };
layout(std430, net_BINDING(3)) buffer B { float ys[]; };
layout(local_size_x = 50, local_size_y = 1) in;
void main() {
    uvec3 id = gl_GlobalInvocationID;
    net_Inputs x;
    net_Outputs y;
    for (uint k = 0u; k < 2u; k++) { x.values[k] = xs[2u * id.x + k], y.values[k] = ys[2u * id.x + k]; }
    net_fit(id.x, x, y, 1.0f);
}
"""


def test_a_shader_of_ones_own_can_take_turns_with_the_fused_dispatch(tmp_path):
    trainer = sn.Trainer(samples.model(DEEP), **SGD)
    start = trainer.model.weights
    with hosted(Emulated, trainer, COOPERATIVE, tmp_path) as shaders:
        fused = shaders.manifest["dispatches"]["fit"]
        assert "tape" not in fused["writes"]
        (tmp_path / "own.comp").write_text(f'#include "net.glsl"\n#include "net_learn.glsl"\n{OWN_SHADER}')
        own = {"file": "own.comp", "groups": [BATCH // 50, 1, 1], "writes": [*fused["writes"], "tape"]}
        shaders.manifest["dispatches"]["own"] = fused | own
        for seed, first in enumerate(["fit", "own", "fit"]):
            shaders.step(*batch(DEEP, seed), first)
            trainer.step(*batch(DEEP, seed))
        assert_follows(shaders, trainer, start, 2e-2)


def test_the_exported_model_reads_the_weights_as_they_train(tmp_path):
    """The first step's gradients are too large for the tables' sums, so it only finds their scale."""
    trainer = sn.Trainer(samples.model(TABLE), optimizer=sn.Adam(1e-2))
    x, y = batch(TABLE, 0)
    with hosted(Wgpu, trainer, "wgsl", tmp_path) as shaders:
        shaders.step(x, 1e9 * y)
        control = shaders.read("control").copy().view("<f4")
        control[shaders.manifest["control"]["grid_learning_rate"]] = 0.25
        shaders.write("control", control)
        shaders.step(x, 1e9 * y)
        assert (shaders.control("steps"), shaders.control("skipped")) == (1, 1)
        shaders.compile(tmp_path / "net_main.wgsl", dict(enumerate(["data", "inputs", "outputs"])))([5, 1, 1])
        assert_within(shaders.read("outputs").view("<f4").reshape(y.shape), trainer.model(x) + 0.25, 1e-5)


def test_direct3d_compilers_take_every_dispatch(tmp_path):
    jobs = []
    for target, model, flags in ("hlsl", "6_0", ["-HV", "2018"]), (LINALG, "6_10", ["-enable-16bit-types"]):
        made = sn.export(samples.model(GRID), target, tmp_path / target, train=True)
        for each in made["training"]["dispatches"].values():
            text = (tmp_path / target / each["file"]).read_text()
            jobs.append(dxc.Job(text, f"cs_{model}", "main", [tmp_path / target], {}, [*flags, "-WX"]))
    for result in dxc.compile_all(jobs):
        assert result.ok, result.messages
        assert judge(read_dxil(result.container), load_profile("d3d12-tier1")).verdict == "supported"


def test_fxc_takes_every_plain_dispatch(tmp_path):
    made = sn.export(samples.model(GRID), "hlsl", tmp_path, train=True)
    paths = [tmp_path / each["file"] for each in made["training"]["dispatches"].values()]
    for path in paths:
        path.write_text(path.read_text().replace('#include "model.hlsli"', (tmp_path / "model.hlsli").read_text()))
    for code, messages in fxc.compile_all([(path, "cs_5_0") for path in paths]):
        assert code, messages


def test_glslang_takes_every_dispatch_of_cooperative_vectors(tmp_path):
    made = sn.export(samples.model(GRID), COOPERATIVE, tmp_path, train=True)
    for each in made["training"]["dispatches"].values():
        runtimes.spirv(tmp_path / each["file"], tmp_path)


@pytest.fixture
def saved(tmp_path):
    """A trainer's file, two steps in."""
    trainer = sn.Trainer(samples.model(TABLE), "l1", sn.SGD(0.5, 0.9))
    trainer.train(*batch(TABLE, 0), steps=2)
    trainer.save(tmp_path / "net.safetensors")
    return tmp_path / "net.safetensors"


@pytest.mark.parametrize(
    ("options", "loss", "optimizer", "rate", "resumes"),
    [
        ([], "l1", "SGD", 0.5, True),
        (["--learning-rate", "0.1", "--loss", "Huber"], "huber", "SGD", 0.1, True),
        (["--optimizer", "Lion"], "l1", "Lion", 1e-4, False),
    ],
)
def test_the_command_goes_on_from_a_saved_trainer(saved, options, loss, optimizer, rate, resumes):
    _, made = run_json("export", saved, "--train", "--profile", "nvidia-h100", "-o", saved.parent, *options)
    recipe = made["training"]["recipe"]
    assert (recipe["loss"]["name"], recipe["optimizer"]["type"]) == (loss, optimizer)
    assert (recipe["optimizer"]["learning_rate"], "moments" in made["files"]) == (rate, resumes)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--train", "--target", "cpp"], "Use hlsl, wgsl or glsl"),
        (["--train", "--target", "wgsl-subgroup-matrix"], "Train with plain wgsl"),
        (["--train", "--target", LINALG], "no network.*Use a plain target"),
        (["--train", "--target", "glsl", "--storage", "texture"], "must be a buffer"),
        (["--train", "--target", "glsl", "--batch", "0"], "batch must be"),
        (["--train", "--target", "glsl", "--optimizer", "muon"], "sgd"),
        (["--train", "--target", "glsl", "--learning-rate", "nan"], "learning_rate must be"),
        (["--target", "glsl", "--batch", "64"], "is for training"),
        (["--target", "glsl", "--loss", "l1"], "--loss is for --train"),
    ],
)
def test_what_cannot_be_trained_is_refused(saved, options, words):
    code, _, error = run("export", saved, "-o", saved.parent / "out", *options)
    assert code == 2 and re.search(words, error)
    assert not (saved.parent / "out").exists()


def test_recipes_and_sizes_that_shaders_lack_are_refused(tmp_path):
    model = samples.model(WIDE)
    for source, batch, words in [
        (sn.Trainer(model, optimizer=sn.Muon()), 1, "No shader target has Muon"),
        (sn.Trainer(model, ema=0.9), 1, "moving average"),
        (model, 2**21, "the buffer tape, for a batch of 2,097,152"),
        (samples.material(samples.RICH), 1, "train is for models"),
    ]:
        with pytest.raises(sn.InputError, match=words):
            sn.export(source, "wgsl", tmp_path, train=True, batch=batch)


def test_load_trained_refuses_what_is_not_that_exports(tmp_path):
    for prefix, train in ("taught", True), ("fixed", False):
        sn.export(samples.model(WIDE), "wgsl", tmp_path, prefix=prefix, train=train)
    data = (tmp_path / "taught_parameters.bin").read_bytes()
    for name, parameters, words in [
        ("fixed.json", data, "not the description of an export with --train"),
        ("taught.wgsl", data, "not the description"),
        ("absent.json", data, "Cannot read"),
        ("taught.json", data[:-4], f"has {len(data) - 4:,} bytes"),
        ("taught.json", b"\xff" * len(data), "NaN"),
    ]:
        with pytest.raises(sn.InputError, match=words):
            sn.load_trained(tmp_path / name, parameters)
