"""The time that each export takes to decode a 4K frame: python benchmarks/export.py --tile 16x16x16

It runs on the first Vulkan and EGL device, with the tests' runtimes and the tools that `.ci/tools` installs.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from shadenet.codec.compact.plan import plan
from shadenet.codec.compact.tuning import EFFORTS
from shadenet.formats.ntex.contents import Contents
from shadenet.formats.ntex.maps import Channel, Map
from tests.support.exporting import per_thread, runtimes
from tests.support.exporting.checks import Export, assert_within, random_material

REPEATS = 12
DECODERS = "default", "small"
MAPS = tuple(Map(name, "uint8", (Channel(0, 1),) * 3) for name in ("color", "normal", "orm"))
UNORM = 0.6 / 255
"""How far D3D lets a stored byte be from its float."""
PIXEL = """
KERNEL(%d) {
    uint2 size;
    get_size($image, size);
    float2 step = float2(1.3f / float(size.x), 1.3f / float(size.y));
    float2 uv = float2((float(id.x) + 0.3f) * step.x, (float(id.y) + 0.3f) * step.y);
    float turns = 0.7548777f * float(id.x) + 0.5698403f * float(id.y);
    float noise = turns - floor(turns);
    $write(id.x, id.y, $%s($OFFSET, uv, float2(step.x, 0.0f), float2(0.0f, step.y)%s));
}
"""


class Case(NamedTuple):
    """`work` is the decode entry point, or a function that a thread calls for each pixel, between two mips."""

    target: str
    runtime: str
    options: dict
    work: str = "decode"
    decoder: str = "default"


def frame(size, decoder="default"):
    """Every pixel of a frame is another texel of the file. Random values cost what real ones do."""
    return plan(Contents(size, 2, (True, True), MAPS), None, EFFORTS["balanced"], decoder)


def median(run):
    """The first half warms the device up."""
    return statistics.median(run.milliseconds[len(run.milliseconds) // 2 :])


def peak():
    """Multiply-adds in a millisecond, and the device's name."""
    groups, values = 8192, np.full(2 + 8192 * 256, 0.7, np.float32)
    run = runtimes.vulkan(runtimes.Job(Path(__file__).with_name("export_peak.comp"), {0: values}, (groups, 1), REPEATS))
    assert_within(run.written[2:], np.full(groups * 256, 16 * 0.7 / 0.3), 1e-4)
    return groups * 256 * 16 * 64 * 64 / median(run), run.device


def job_of(made, work, size):
    job = made.decode(*size)._replace(repeats=REPEATS)
    if made.description.get("matrix_layout") == "optimal":
        job.bound[0] = per_thread.prepared(made, runtimes.vulkan)
    if work == "decode":
        return job
    shader, threads = made.source.image_shader(), made.description["threads"]
    shader.add_code(PIXEL % (threads, work, ", noise" if work == "sample" else ""))
    job.shader.write_text(made.source.program(shader))
    return job._replace(groups=(-(-size[0] // threads), size[1]))


def timed(made, case, size):
    """A decoded image is checked at the test vectors' texels. A filtered one must have about their mean."""
    run = getattr(runtimes, case.runtime)(job_of(made, case.work, size))
    x, y, mip = made.inputs.astype(int).T
    values, expected = made.channels(run.written[:, y, x])[mip == 0], made.expected[mip == 0]
    if case.work == "decode":
        assert_within(values, expected, made.tolerance + UNORM)
    else:
        assert_within(values.mean(0), expected.mean(0), 0.1)
    return median(run)


def all_cases(tile, subgroup_size):
    cases = [Case("glsl", "vulkan", {}), Case("hlsl", "vulkan", {})]
    for sums in ("fp16", "fp32") if tile else ():
        tiles = {"tile": tile, "subgroup_size": subgroup_size, "sums": sums}
        cases += [Case("glsl", "vulkan", tiles), Case("wgsl-subgroup-matrix", "dawn", tiles)]
    cases += [Case("glsl", "vulkan", {}, decoder="int8")]
    if per_thread.has_cooperative_vectors():
        for layout, decoder in ("optimal", "default"), ("row-major", "default"), ("row-major", "int8"):
            cases += [Case(per_thread.COOPERATIVE, "vulkan", {"matrix_layout": layout}, decoder=decoder)]
    cases += [Case("wgsl", "dawn", {}), Case("wgsl", "wgpu", {}), Case("glsl", "opengl", {})]
    for storage in "buffer", "uint-texture", "texture":
        cases += [Case("glsl", "vulkan", {"storage": storage}, "sample", decoder) for decoder in DECODERS]
    cases += [Case("glsl", "vulkan", {}, "sample_exact")]
    return cases + ([Case("glsl", "vulkan", tiles | {"sums": "fp16"}, "sample")] if tile else [])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=2, default=(3840, 2160))
    parser.add_argument("--tile", help="A shape that the device has. Without it, matrix shaders are left out.")
    parser.add_argument("--subgroup-size", default="32")
    parser.add_argument("--without", nargs="+", default=(), help="Targets and runtimes to leave out, such as dawn.")
    parser.add_argument("--only", default="", help="Time only the cases whose target or options have this text.")
    arguments = parser.parse_args()
    size, (rate, device) = tuple(arguments.size), peak()
    materials = {decoder: random_material(frame(size, decoder)) for decoder in (*DECODERS, "int8")}
    print(f"{device}: {rate / 1e9:.1f} T fp32 multiply-adds a second. {size[0]}×{size[1]} pixels.\n")
    print("| Target | Options | Runtime | Work | Multiply-adds | ms | Of the fp32 peak |\n" + "|---" * 7 + "|")
    for case in all_cases(arguments.tile, arguments.subgroup_size):
        if {case.target, case.runtime} & set(arguments.without) or arguments.only not in str(case):
            continue
        with tempfile.TemporaryDirectory() as folder:
            time = timed(
                Export(materials[case.decoder], case.target, Path(folder), prefix="net", **case.options), case, size
            )
        work = frame(size, case.decoder).model.multiply_adds * (8 if case.work == "sample_exact" else 1)
        cells = (
            case.target,
            " ".join([*case.options.values(), case.decoder]),
            case.runtime,
            case.work,
            f"{work:,}",
            f"{time:.2f}",
        )
        print("|", " | ".join(cells), f"| {work * size[0] * size[1] / time / rate:.0%} |", flush=True)


if __name__ == "__main__":
    main()
