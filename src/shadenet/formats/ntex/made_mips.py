"""Mips that a download file leaves out, for its reader to make. They inflate to raw levels of zeros."""

from collections.abc import Sequence

from shadenet.formats.ntex.bits import Bytes
from shadenet.formats.ntex.contents import Contents
from shadenet.formats.ntex.header import Header
from shadenet.formats.ntex.maps import Map, Role


def can_make_mips(contents: Contents) -> bool:
    """Return whether every level after the first is raw, and a reader knows the filter of every map in them."""
    maps = [contents.maps[output.map] for output in contents.outputs]
    return contents.levels > 1 >= contents.decoded_levels and bool(maps) and all(map(_is_filtered_locally, maps))


def _is_filtered_locally(each: Map) -> bool:
    """A shader sees only a few texels and the header's tables. A cut-out's coverage depends on the whole level."""
    is_cut_out = any(channel.cutoff for channel in each.channels)
    is_special = each.smaller or each.nearest or is_cut_out or each.components(Role.NORMAL_OBJECT)
    return each.sample.startswith("uint") and not is_special


def put_mips(data: Bytes, header: Header, levels: Sequence[Bytes]) -> None:
    """Replace the records of each level after the first. Its checksums then need `reseal`."""
    contents = header.contents
    for level, records in zip(range(1, contents.levels), levels, strict=True):
        data[header.start_of(f"raw.{level}") :][: contents.level_bytes(level)] = records
