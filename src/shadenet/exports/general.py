"""A decoder of any compact file, for JavaScript loaders and the Godot add-on, which cannot run the exporter.

It reads every size from the file's header. Only the lengths of two arrays, the names and the binding are left open.
"""

from dataclasses import replace
from typing import Any, cast

from shadenet.exports.fragments import Shader
from shadenet.exports.mips import mips_shader
from shadenet.exports.options import Choices, Options, checked
from shadenet.exports.sources import words
from shadenet.exports.sources.compact import HEADER_FRAGMENTS
from shadenet.exports.sources.material import schema_constants
from shadenet.exports.sources.source import THREADS
from shadenet.formats.ntex.maps import TABLE_ROLES
from shadenet.formats.ntex.schema import MAX_OUTPUTS
from shadenet.spec.network import Activation

_HOLES = {"prefix": "%prefix%", "group": "%group%", "binding": "%binding%"}


def pieces(language: str) -> dict[str, str]:
    """Return three texts. `common` needs only a header, of any codec, and `compact` adds `load` and `sample`.

    `mips` follows those, and makes a download's mips: in WGSL it is a kernel, and otherwise only its functions.

    The caller fills %prefix%, %group%, %binding%, %channels% (the file's, or more) and %blocks%, which is the widest
    layer's inputs or outputs in eights, and at least MAX_OUTPUTS / 8.
    WGSL reads a buffer, and the other languages read an RGBA32UI texture.
    """
    storage = "buffer" if language == "wgsl" else "uint-texture"
    options = replace(checked("compact", language, "ntex", Choices(storage=storage)), **cast(Any, _HOLES))
    common, compact = shaders(options)
    mips = mips_shader(compact, 1 if language == "wgsl" else None, THREADS)
    return {"common": f"{common.code}\n", "compact": f"{compact.code}\n", "mips": f"{mips.code}\n"}


def shaders(options: Options, clamps_reads: bool = False) -> tuple[Shader, Shader]:
    """Return the two parts of `pieces`. With `clamps_reads`, no file can make them read outside their buffer."""
    values = {
        "clamps_reads": clamps_reads,
        "material": True,
        "roles": TABLE_ROLES,
        "texture_width": words.TEXTURE_WIDTH,
        "may_be_hdr": True,
        "exact": True,
        "method": "rows",
        "layers": [],
        "bits": 16,
        "widths_read": [16],
        "feature_blocks": "$BLOCKS",
        "result_blocks": MAX_OUTPUTS // 8,
        "takes": "",
        "passes": "",
        **words.activation_values([Activation("hardgelu")]),
    }
    common = Shader(options, values, {"CHANNELS": "%channels%u", "BLOCKS": "%blocks%u", **schema_constants()})
    words.begin_with_reads(common, None)
    common.add(*HEADER_FRAGMENTS)
    compact = common.continued()
    compact.add(
        "compact/bits", "compact/raw", "compact/exact", "network/vectors", "compact/grids", "compact/any_inputs"
    )
    compact.add(*words.network_fragments("rows", int8=True), "compact/decoded", "compact/load", "compact/sampling")
    return common, compact
