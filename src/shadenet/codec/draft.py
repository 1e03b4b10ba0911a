"""A material on its way to a file: its mips are made, and a codec is yet to choose its exact maps and its network."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from shadenet.codec import exact
from shadenet.codec.floors import floors_of
from shadenet.codec.settings import Request
from shadenet.codec.texels import make_chains, make_records
from shadenet.errors import InputError
from shadenet.formats import ntex
from shadenet.formats.ntex.contents import Contents
from shadenet.formats.ntex.exact import ExactMip
from shadenet.material import palettes
from shadenet.material.describe import emphasis
from shadenet.material.manifest import wrapped_axes
from shadenet.material.material import Material
from shadenet.spec.pyramid import full_chain

Records = NDArray[np.uint8]


class Draft:
    """A material, its mips, and a request. `keeps_exact` says whether the codec's files can hold exact maps.

    Maps are known by their numbers. `asked` has those that must be exact, `allowed` those that may be, and `few` those
    of the allowed that have few values. Raises `InputError` if a map must be exact and cannot be.
    """

    def __init__(self, material: Material, request: Request, keeps_exact: bool) -> None:
        self.request, self.floors = request, floors_of(material, request)
        parts = list(material.parts.values())
        self.varying = [number for number, part in enumerate(parts) if any(one.distinct for one in part.map.channels)]
        self.asked = {number for number in self.varying if parts[number].exact}
        if self.asked and not keeps_exact:
            raise InputError(
                f"The map {parts[min(self.asked)].map.name!r} is to be exact, and the {request.codec} codec keeps no "
                "map exact. Use the compact codec, or ship that map as an ordinary texture."
            )
        self.allowed = [number for number in self.varying if parts[number].exact is not False]
        self.few = [each for each in self.allowed if palettes.has_few_values(parts[each].map, parts[each].levels[0])]
        for number in self.asked.union(self.few) if keeps_exact else ():
            parts[number] = palettes.with_filter(parts[number], number in self.few)

        wrap = material.wrap if request.wrap is None else wrapped_axes(request.wrap)
        levels = full_chain(*material.size) if request.mips else 1
        raw, self.chains = make_chains(material.with_parts(dict(zip(material.parts, parts))), levels, wrap)
        self._raw = replace(raw, engine=material.engine, max_size=material.max_size)
        self._map_weights = [part.weight for part in parts]
        self.authored = {number for number, part in enumerate(parts) if len(part.levels) > 1}
        """The maps that came with mips of their own."""
        self._exact_mips: dict[int, list[ExactMip]] = {}
        self._records: dict[object, tuple[Records, list[Records]]] = {}

    def raw(self, kept: Collection[int] = ()) -> Contents:
        """Return the contents of the file that has no network, and keeps these maps exact."""
        for number in set(kept) - self._exact_mips.keys():
            self._exact_mips[number] = [exact.exact_mip(self._raw.maps[number], mip) for mip in self.chains[number]]
        return exact.with_exact(self._raw, kept, self.chains, self._exact_mips)

    def whole_numbers(self) -> list[int]:
        """Return the allowed maps that are floats and hold only integers."""
        maps = self._raw.maps
        return [each for each in self.allowed if palettes.has_whole_numbers(maps[each], self.chains[each][0])]

    def weights(self, contents: Contents) -> list[float]:
        """Return the factor on each output's squared error."""
        maps = contents.maps
        return [self._map_weights[one.map] * emphasis(maps[one.map], one.component) ** 2 for one in contents.outputs]

    def records(self, contents: Contents) -> tuple[Records, list[Records]]:
        """Return the records of all the levels of a file in one array, and a view of each level's."""
        if contents.outputs not in self._records:
            self._records = {contents.outputs: make_records(contents, self.chains)}
        return self._records[contents.outputs]

    def write(
        self, contents: Contents, parameters: NDArray[np.float32] | None = None, blocks: Sequence[Sequence[bytes]] = ()
    ) -> bytes:
        """Return the bytes of a file whose contents came from `raw`. The other two are as in `ntex.write`."""
        raw_levels = self.records(contents)[1][contents.decoded_levels :]
        return ntex.write(contents, raw_levels, parameters, blocks, self._exact_mips)
