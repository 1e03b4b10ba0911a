"""Running exports for LinAlg and cooperative vectors: as C++ over an emulation, or on a GPU that has the latter."""

import functools
import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.exporting import runtimes
from tests.support.exporting.runtimes import Run, call
from tests.support.exporting.vulkan_session import COOPERATIVE_VECTORS, Session
from tests.support.toolchains import installed, tool

LINALG, COOPERATIVE = "hlsl-linalg", "glsl-cooperative-vector"
EMULATION = runtimes.HERE / "emulation"
_AS_CPP = {
    r"#(version|extension|pragma|include <dx).*|\[\[?(unroll|loop)\]?\]|\[shader.*": "",
    r" : register\([tu](\d+)\);": r"{\1};",
    r"layout\(std430, \w+\((\d+)\)\).*\{ (\w+) (\w+)\[\]; \};": r"Buffer<\2> \3{\1};",
    r"(?:\[numthreads\(|layout\(local_size_x = )(\d+).*\nvoid main.*?\{": r"uint WIDTH = \1;\nvoid kernel(uint3 id) {",
    r"uvec3 id = gl_GlobalInvocationID;": "",
    r"\nshared ": "\n#define HAS_BARRIERS\n",
    r"\n(\w+_Sums )": r"\nthread_local \1",
    r"= \(\w+\)0;": "= {};",
}


@functools.cache
def has_cooperative_vectors():
    with Session() as gpu:
        return COOPERATIVE_VECTORS in gpu.extensions


def on_gpu(job):
    if not has_cooperative_vectors():
        pytest.skip("This needs a GPU with cooperative vectors.")
    return runtimes.vulkan(job)


def as_program(shader, folder):
    """Compile a compute shader of buffers alone as C++. Return a function of the groups and each binding's array."""
    text = re.sub(r'#include "(.*)"', lambda found: (shader.parent / found[1]).read_text(), shader.read_text())
    for pattern, replacement in _AS_CPP.items():
        text = re.sub(pattern, replacement, text)
    (folder / "kernel.hpp").write_text(text)
    call(
        tool("g++"), "-std=c++20", "-w", "-march=native", "-I", folder, EMULATION / "main.cpp", "-o", folder / "program"
    )

    def run(groups, bound):
        for binding, array in bound.items():
            array.tofile(folder / str(binding))
        call(folder / "program", *groups, *(word for binding in bound for word in (binding, folder / str(binding))))
        return {key: np.fromfile(folder / str(key), each.dtype).reshape(each.shape) for key, each in bound.items()}

    return run


def emulated(job):
    with tempfile.TemporaryDirectory() as folder:
        *_, written = as_program(job.shader, Path(folder))(job.groups, job.bound).values()
    return Run(written, [], "an emulation")


def prepared(made, runtime, data=None):
    """Return the words to bind for an export whose prefix is `net`, after its own header has converted them."""
    data = made.path("data").read_bytes() if data is None else data
    if made.description.get("matrix_layout") != "optimal":
        return np.frombuffer(data, "<u4")
    words, program = made.folder / "converted.bin", made.folder / "convert"
    words.write_bytes(data)
    if runtime is not emulated:
        if not has_cooperative_vectors():
            pytest.skip("This needs a GPU with cooperative vectors.")
        program = runtimes.vulkan_program(Path(shutil.copy(EMULATION / "convert_on_gpu.cpp", made.folder)))
    elif not program.exists():
        sdk = runtimes.HERE.parent / "minidxnn_kit" / "d3d12"
        folders = [f"-I{each}" for each in (made.folder, sdk, EMULATION, installed("vulkan/include"))]
        flags = "-std=c++17", "-Wall", "-Wextra", "-Werror", "-fsanitize=address"
        call(tool("g++"), *flags, *folders, EMULATION / "convert.cpp", "-o", program)
    call(program, words)
    return np.fromfile(words, "<u4")
