"""The Godot add-on: the scripts in `godot/`, and two that are generated from the file format and the shaders."""

import json
from pathlib import Path
from typing import Any

from shadenet.errors import InputError
from shadenet.exports import general, inflating
from shadenet.exports.mips import TEXELS_PER_THREAD, mips_shader
from shadenet.exports.options import Choices, checked
from shadenet.exports.sources.source import THREADS
from shadenet.exports.transcode.plan import FORMAT_CODES, STEPS
from shadenet.exports.transcode.programs import encode_shader, stage_shader
from shadenet.formats.blocks import FORMATS
from shadenet.formats.ntex.constants import as_data, constants
from shadenet.formats.ntex.download import layout
from shadenet.material.bcn import COMPRESSIONS
from shadenet.outputs import Outputs

_SCRIPTS = Path(__file__).with_name("godot")
_JOB_BINDING = 1


def write_addon(project: Path, force: bool = False) -> list[Path]:
    """Write the add-on into a Godot project's folder, and return its files. Raises `InputError` if it cannot."""
    if project.name == "project.godot":
        project = project.parent
    if not (project / "project.godot").is_file():
        raise InputError(f"{project} is not a Godot project. Give the folder that holds project.godot.")
    texts = {
        each.name: each.read_text("utf-8") for each in sorted(_SCRIPTS.iterdir()) if each.suffix in (".gd", ".cfg")
    }
    texts["schema.gd"] = _script("The numbers of the .ntex format.", _schema())
    texts["shaders.gd"] = _script("Shaders, as constants so that an exported game carries them.", _shaders())
    files = {project / "addons" / "shadenet" / name: text for name, text in texts.items()}
    with Outputs("godot-addon", force) as outputs:
        for path, text in files.items():
            outputs.write(path, text.encode())
    return list(files)


def _script(purpose: str, values: dict[str, Any]) -> str:
    """Return a GDScript of constants. JSON is valid GDScript."""
    lines = [f"const {name} := {json.dumps(value)}" for name, value in values.items()]
    return "\n".join(
        ["@tool", "extends RefCounted", f"## {purpose} Written by `shadenet godot-addon`.", "", *lines, ""]
    )


def _schema() -> dict[str, Any]:
    data = as_data()
    shared = {name: word for name, word in data["header"].items() if word <= layout.WORD_CHECKSUM}
    own = {"inflated_words": layout.WORD_INFLATED, "tiles": layout.WORD_TILES, "plan_words": layout.WORD_PLAN}
    limits = "MAX_WORDS", "MAX_EXPANSION", "MAX_PLAN_WORDS", "MAX_TILE_SIDE", "TILE_WORDS"
    return {
        **{name.upper(): data[name] for name in ("header", "tables", "float_columns")},
        **constants(),
        "DOWNLOAD_HEADER": shared | own,
        **{f"DOWNLOAD_{name}": getattr(layout, name) for name in limits},
    }


def _shaders() -> dict[str, Any]:
    options = checked("compact", "glsl", "ntex", Choices())
    common, compact = general.shaders(options, clamps_reads=True)
    stage = stage_shader(compact, _JOB_BINDING, THREADS, THREADS)
    mips, version = mips_shader(compact, _JOB_BINDING, THREADS), "#version 450\n"
    return {
        "STAGE": version + "\n".join(each.code for each in (common, compact, stage)),
        "STAGE_WIDTH": THREADS,
        "MIPS": version + "\n".join(each.code for each in (common, compact, mips)),
        "MIPS_GROUP_TEXELS": TEXELS_PER_THREAD * THREADS,
        "ENCODE": {each: version + encode_shader(options, _JOB_BINDING, each).code for each in COMPRESSIONS},
        "STEPS": STEPS,
        "FORMATS": {
            name: {"code": code, "side": FORMATS[name].block_size[0], "bytes": FORMATS[name].block_bytes}
            for code, name in enumerate(FORMAT_CODES)
        },
        "INFLATE": inflating.kernels("glsl", sized_by_header=True),
        "INFLATE_THREADS": inflating.THREADS,
        "INFLATE_FIXED_WORDS": inflating.WORK_RINGS,
        "INFLATE_GROUP_WORDS": inflating.GROUP_WORDS,
        "REALTIME": (_SCRIPTS / "realtime.gdshader.txt").read_text("utf-8"),
    }
