"""The kernel that makes the mips which a download file leaves out. `docs/guides/inflate.md` says how to run it."""

from collections.abc import Iterator
from typing import NamedTuple

from shadenet.exports.fragments import Shader
from shadenet.exports.resources import Kind, Resource
from shadenet.formats.ntex import File
from shadenet.formats.ntex.header import read_header
from shadenet.spec.checks import round_up

TEXELS_PER_THREAD = 4
_JOB_TEXELS = 1 << 18
"""A job is short enough for the time that a slow GPU's driver gives one dispatch."""


class Job(NamedTuple):
    """The two `words` of a job, its workgroups, and the `bytes` that go from `records` to `destination` in the data."""

    words: list[int]
    groups: int
    destination: int
    bytes: int


def jobs(file: File, threads: int) -> Iterator[Job]:
    """Yield the jobs that make a file's mips, in order, for a kernel whose workgroups have so many threads."""
    contents, header = file.contents, read_header(file.inflated, "The inflated file")
    for level in range(1, contents.levels if file.makes_mips else 0):
        width, height = contents.level_size(level)
        for first in range(0, width * height, _JOB_TEXELS):
            count = min(_JOB_TEXELS, width * height - first)
            destination = header.start_of(f"raw.{level}") + first * contents.stride
            groups = -(-count // (TEXELS_PER_THREAD * threads))
            yield Job([level, first], groups, destination, round_up(count * contents.stride, 4))


def mips_shader(include: Shader, binding: int | None, threads: int) -> Shader:
    """Return the kernel that follows an include. With no `binding` for its two buffers, return only its functions."""
    shader = include.continued(threads=threads)
    shader.add("download/mips", "download/average")
    if binding is not None:
        shader.declare(Resource("job", Kind.INPUT_WORDS, binding), Resource("records", Kind.OUTPUT_WORDS, binding + 1))
        shader.add("download/records")
    return shader
