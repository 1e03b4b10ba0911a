"""One GPU as a device: its memory, its stream and its loaded kernels."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shadenet.backends.cuda import arrays
from shadenet.backends.cuda.arrays import DeviceArray
from shadenet.backends.cuda.compiler import Binary, Source
from shadenet.backends.cuda.driver import Driver
from shadenet.backends.cuda.engine import CudaEngine
from shadenet.backends.cuda.planner import FORCEABLE
from shadenet.backends.protocol import Precision
from shadenet.errors import OutOfMemoryError, size_text
from shadenet.spec.checks import choice
from shadenet.spec.model import ModelSpec


def _library(foreign: Any) -> str | None:
    """PyTorch and CuPy have a current stream, and an allocator that knows about it."""
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray")):
        if name in sys.modules and isinstance(foreign, getattr(sys.modules[name], kind)):
            return name
    return None


class CudaDevice:
    precisions: tuple[Precision, ...] = ("fp16", "fp32")

    def __init__(self, driver: Driver, forced: Iterable[str] | None = None) -> None:
        """`forced` rules out the planner's better choices; by default it is the words of SHADENET_CUDA_PLAN."""
        words = os.environ.get("SHADENET_CUDA_PLAN", "").replace(",", " ").split() if forced is None else forced
        self.forced = frozenset(choice("word in SHADENET_CUDA_PLAN", word, FORCEABLE) for word in words)
        self.driver, chip = driver, driver.chip
        self.name = f"cuda:{driver.index}"
        self.description = f"{chip.name}, sm_{chip.architecture}, {size_text(chip.memory)}"
        self._lock = threading.RLock()
        self._depth = 0
        self._binaries: dict[Source, Binary] = {}
        self._modules: dict[Source, Callable[[str, int], Any]] = {}

    def engine(self, spec: ModelSpec, precision: Precision) -> CudaEngine:
        return CudaEngine(self, spec, precision == "fp16")

    def binary(self, source: Source) -> Binary:
        if source not in self._binaries:
            self._binaries[source] = self.driver.compile(source)
        return self._binaries[source]

    def kernel(self, source: Source, name: str, shared: int = 0) -> Any:
        if source not in self._modules:
            self._modules[source] = self.driver.load(self.binary(source))
        return self._modules[source](name, shared)

    def zeros(self, shape: tuple[int, ...], dtype: str = "float32") -> DeviceArray:
        array = arrays.allocate(self.driver, shape, dtype)
        self.driver.clear(array.address, array.nbytes)
        return array

    def upload(self, values: NDArray[Any]) -> DeviceArray:
        array = arrays.allocate(self.driver, values.shape, values.dtype.name)
        self.write(array, values)
        return array

    def write(self, array: DeviceArray, values: NDArray[Any]) -> None:
        values = np.ascontiguousarray(np.broadcast_to(values, array.shape), array.dtype)
        self.driver.copy(array.address, values.ctypes.data, array.nbytes)

    def download(self, array: DeviceArray) -> NDArray[Any]:
        values = np.empty(array.shape, array.dtype)
        self.driver.copy(values.ctypes.data, array.address, array.nbytes)
        return values

    def borrow(self, what: str, foreign: Any) -> DeviceArray:
        return arrays.borrow(self.driver, what, foreign.detach() if _library(foreign) == "torch" else foreign)

    def result(self, like: Any, shape: tuple[int, int]) -> tuple[DeviceArray, Any]:
        library = _library(like)
        if library is None:
            array = arrays.allocate(self.driver, shape, "float32")
            return array, array
        try:
            made = like.new_empty(shape) if library == "torch" else sys.modules["cupy"].empty(shape, "float32")
        except (MemoryError, RuntimeError) as error:
            needed = size_text(shape[0] * shape[1] * 4)
            raise OutOfMemoryError(f"Out of memory: {needed} was needed for the result. {error}") from None
        address = made.data_ptr() if library == "torch" else made.data.ptr
        return DeviceArray(self.driver, address, shape, owner=made), made

    def _stream_of(self, foreign: Any) -> int:
        library = _library(foreign)
        if library == "torch" and foreign.is_cuda:
            return int(sys.modules["torch"].cuda.current_stream(self.driver.index).cuda_stream)
        return int(sys.modules["cupy"].cuda.get_current_stream().ptr) if library == "cupy" else 0

    @contextlib.contextmanager
    def serving(self, foreign: Any = None, stream: int | None = None) -> Iterator[None]:
        driver = self.driver
        with self._lock, driver.current():
            chosen = driver.stream if self._depth else self._stream_of(foreign) if stream is None else stream
            self._switch(chosen)
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if not self._depth:
                    if stream is None and _library(foreign) is None and not isinstance(foreign, np.ndarray | None):
                        driver.synchronize()  # Its library may reuse the memory as soon as the caller lets go.
                    self._switch(0)

    def _switch(self, stream: int) -> None:
        """Calls share parameters and scratch memory, so each waits for the one before, whatever its stream."""
        if stream != self.driver.stream:
            self.driver.follow(self.driver.stream, stream)
            self.driver.stream = stream

    def synchronize(self) -> None:
        self.driver.synchronize()
