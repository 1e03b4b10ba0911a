"""Making the mips that a download file leaves to its reader. `templates/download/mips.j2` does the same in shaders."""

from collections.abc import Mapping

import numpy as np

from shadenet.formats.ntex import File
from shadenet.formats.ntex.header import read_header, reseal
from shadenet.formats.ntex.made_mips import put_mips
from shadenet.material.mips import mip_chain
from shadenet.material.transfer import Image


def with_mips(file: File, tops: Mapping[int, Image]) -> File:
    """Return the whole compact file. `tops` has level 0 of each map that has outputs, by number, at its own depth."""
    contents, images, levels = file.contents, dict(tops), []
    for level in range(1, contents.levels):
        for number, image in images.items():
            _, images[number] = mip_chain(contents.maps[number], [image], 2)
        levels.append(np.zeros(contents.level_bytes(level), np.uint8))
        for output, plane in zip(contents.outputs, contents.planes(levels[-1], level)):
            plane[:] = images[output.map][..., output.component]
    data, header = np.frombuffer(file.inflated, np.uint8).copy(), read_header(file.inflated, "The inflated file")
    put_mips(data, header, levels)
    reseal(data, header)
    return File(data.tobytes(), "The inflated file")
