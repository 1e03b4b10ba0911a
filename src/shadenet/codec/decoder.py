"""From a file to texels."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from shadenet.backends import open_device
from shadenet.backends.protocol import Device
from shadenet.codec.made_mips import with_mips
from shadenet.codec.reconstruction import at_texels
from shadenet.formats.ntex import File
from shadenet.formats.ntex.maps import Map
from shadenet.material import engines
from shadenet.material.bands import bands
from shadenet.material.engines import View
from shadenet.material.resampling import positions
from shadenet.material.transfer import Floats, from_stored, to_samples
from shadenet.threads import in_parallel

T = TypeVar("T")


class Decoder:
    """Decodes a file of any codec on a device. Several threads may use one decoder at once."""

    def __init__(self, file: File, device: str | Device) -> None:
        self.contents, self._file, self._device = file.contents, file, open_device(device)
        self._whole, self._making = file, threading.Lock()
        if self.contents.network:
            with self._device.serving():
                self._engine = self._device.engine(self.contents.model, "fp32")
                self._parameters = self._device.upload(file.parameters())
                self._weights = self._engine.bind(self._parameters)

    def whole_file(self) -> File:
        """Return a file that holds every level. The first call makes the mips of a download that leaves them out."""
        with self._making:
            if self._whole.makes_mips:
                numbers = sorted({output.map for output in self.contents.outputs})
                views = [view for number, view in enumerate(engines.views(self.contents.maps)) if number in numbers]
                tops = self.maps(0, [view.map.sample for view in views], views)
                self._whole = with_mips(self._file, dict(zip(numbers, tops)))
            return self._whole

    def forward(self, inputs: Floats) -> Floats:
        """Run the file's network, from [rows, inputs] to [rows, outputs]."""
        device = self._device
        with device.serving():
            results = device.zeros((len(inputs), len(self.contents.outputs)))
            self._engine.forward(self._weights, device.upload(inputs), results)
            return device.download(results)

    def rows(self, level: int, rows: slice, size: tuple[int, int] | None = None) -> list[list[Floats]]:
        """Return some rows of each channel of each map, as stored values. With a `size`, of a map that small."""
        whole = self.contents.level_size(level)
        x, y = map(positions, size or whole, whole)
        return at_texels(self.whole_file() if level else self._file, level, x[None], y[rows, None], self.forward)

    def each_band(
        self, mip: int, work: Callable[[int, slice, list[list[Floats]]], T], maps: Sequence[Map] | None = None
    ) -> list[list[T]]:
        """Call `work` with a map's number, some rows of its own mip, and `rows` of them. Results are by map."""
        contents = self.contents
        places = [(contents.map_level(each, mip), contents.map_size(each, mip)) for each in maps or contents.maps]

        def band(task: tuple[int, tuple[int, int], slice]) -> dict[int, T]:
            level, size, rows = task
            planes = self.rows(level, rows, size)
            return {number: work(number, rows, planes) for number, place in enumerate(places) if place == (level, size)}

        done = in_parallel(
            band, [(level, size, rows) for level, size in dict.fromkeys(places) for rows in bands(*size)]
        )
        return [[each[number] for each in done if number in each] for number in range(len(places))]

    def maps(self, mip: int, samples: Sequence[str], views: Sequence[View] | None = None) -> list[NDArray[Any]]:
        """Return a mip of each map or view at its own size, with the source's values in the given types of sample."""
        stored = self.contents.maps
        wanted = views or engines.views(stored)
        shapes = [(*self.contents.map_size(view.map, mip)[::-1], len(view.recipes)) for view in wanted]
        images = [np.empty(shape, sample) for shape, sample in zip(shapes, samples)]

        def fill(number: int, rows: slice, planes: list[list[Floats]]) -> None:
            def read(source: int, component: int) -> Floats:
                return from_stored(stored[source].channels[component], planes[source][component])

            for component, plane in enumerate(wanted[number].planes(read)):
                images[number][rows, :, component] = to_samples(plane, samples[number])

        self.each_band(mip, fill, [view.map for view in wanted])
        return images
