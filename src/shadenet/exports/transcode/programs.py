"""The programs that go from a file to GPU textures: two compute shaders, or a C++ header."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shadenet.exports.fragments import Shader, commented
from shadenet.exports.options import Options
from shadenet.exports.resources import Kind, Resource
from shadenet.exports.transcode.encoders import fragments
from shadenet.exports.transcode.plan import FORMAT_CODES, STEPS, GpuTexture
from shadenet.exports.transcode.tables import template_values
from shadenet.formats.blocks import FORMATS
from shadenet.formats.ntex.schema import NONE

_ENCODERS = {"bcn": ("bc4", "bc5", "bc6h", "bc7"), "astc": ("astc",), "none": ()}


def stage_shader(include: Shader, binding: int, span: int, threads: int) -> Shader:
    """Return the entry point that decodes a rectangle. A workgroup of `threads` decodes `span` texels of a row."""
    shader = include.continued(span=span, threads=threads)
    shader.declare(*_resources(binding, job=Kind.INPUT_WORDS, staged=Kind.OUTPUTS))
    shader.add("transcode/job", *(["network/twins"] if span > threads else []), "transcode/stage")
    return shader


def encode_shader(options: Options, binding: int, compression: str) -> Shader:
    """Return the entry point that turns a decoded rectangle into textures. It is the same for every material."""
    shader = Shader(
        replace(options, tiles=None, precision=None, target=options.language),
        _values(compression),
        {"NONE": f"{NONE}u"},
    )
    shader.begin(None, "preludes/language")
    shader.declare(*_resources(binding, job=Kind.INPUT_WORDS, staged=Kind.INPUTS, textures=Kind.OUTPUT_WORDS))
    shader.add(*_encoding(options, compression), "transcode/job", "transcode/encode")
    return shader


def cpp_header(include: Shader, compression: str, textures: Sequence[GpuTexture]) -> Shader:
    """Return the code that follows the include in C++."""
    shader = include.continued(**_values(compression), textures=textures, commented=commented)
    shader.add(
        *_encoding(include.options, compression), *([] if include.defines("$BlockDecoder") else ["transcode/sixteen"])
    )
    shader.add("transcode/threads")
    return shader


def _resources(binding: int, **kinds: Kind) -> list[Resource]:
    return [Resource(name, kind, binding + number) for number, (name, kind) in enumerate(kinds.items())]


def _values(compression: str) -> dict[str, Any]:
    formats = {name: FORMATS[name] for name in FORMAT_CODES}
    return {"encoders": _ENCODERS[compression], "recipe_formats": formats, "steps": STEPS, **template_values()}


def _encoding(options: Options, compression: str) -> list[str]:
    return [*fragments(options.language, _ENCODERS[compression], "half_bits"), "transcode/recipe"]
