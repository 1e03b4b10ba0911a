"""Turning calls on a model into launches."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from shadenet.backends.cuda import autotune
from shadenet.backends.cuda.arrays import DeviceArray
from shadenet.backends.cuda.job import Fields, Launch
from shadenet.backends.cuda.passes import Pass, choose
from shadenet.backends.cuda.plan import Mode, packed_layers
from shadenet.backends.cuda.run import CudaRun
from shadenet.backends.cuda.source import UPDATE_THREADS, update_source
from shadenet.backends.run import task_table
from shadenet.scalar.program import EncodingProgram
from shadenet.spec.checks import round_up
from shadenet.spec.model import ModelSpec
from shadenet.spec.training import Loss, Recipe

if TYPE_CHECKING:
    from shadenet.backends.cuda.device import CudaDevice


class CudaWeights:
    """The parameters, and room for the copies that passes read. With `coded`, tables differ from the parameters."""

    def __init__(self, engine: CudaEngine, parameters: DeviceArray, coded: bool = False) -> None:
        device, spec, half = engine.device, engine.spec, engine.half
        tables = device.zeros((spec.size,), "float16" if half else "float32") if half or coded else parameters
        self._arrays = {
            "parameters": parameters,
            "tables": tables,
            "packed": device.zeros((packed_layers(spec)[1] * half,), "uint8"),
            "layout": engine.layout,
        }
        self.fields: Fields = {name: array.address for name, array in self._arrays.items()} | {"size": spec.size}
        self.latest_forward: tuple[object, list[Launch], object] = None, [], None


class CudaEngine:
    def __init__(self, device: CudaDevice, spec: ModelSpec, half: bool) -> None:
        self.device, self.spec, self.half = device, spec, half
        self._program, self._packed_bytes = EncodingProgram(spec), packed_layers(spec)[1] * half
        self._passes: dict[Mode, Pass] = {}
        self._latest_training = Mode("train", loss=Loss("l2"))

    @cached_property
    def layout(self) -> DeviceArray:
        return self.device.upload(self._program.layout)

    def compiled(self, mode: Mode) -> Pass:
        if mode not in self._passes:
            self._passes[mode] = Pass(self.device, choose(self.device, self.spec, self._program, mode, self.half))
        if mode.kind == "train":
            self._latest_training = mode
        return self._passes[mode]

    def tuned(self, mode: Mode, count: int, job: Fields) -> Pass:
        """The first large batch settles a pass's shape, but for a deterministic one, whose sums would depend on it."""
        usual = self.compiled(mode)
        if usual.rivals and count >= autotune.LEAST_BATCH and not mode.exact:
            self._passes[mode] = autotune.fastest(self.device, usual, self._program, count, job)
        return self._passes[mode]

    def path(self, training: bool) -> str:
        return str(self.compiled(self._latest_training if training else Mode("forward")).plan)

    @cached_property
    def _refresh(self) -> tuple[Any, DeviceArray]:
        function = self.device.kernel(update_source(self.spec, (), self.half)[0], "refresh")
        return function, self.device.upload(task_table(self.spec, 1024, 8192))

    def bind(self, parameters: DeviceArray) -> CudaWeights:
        weights = CudaWeights(self, parameters)
        self.device.driver.launch(self._packing(weights.fields))
        return weights

    def _packing(self, fields: Fields) -> list[Launch]:
        if not self.half or not self.spec.parameters:
            return []
        function, tasks = self._refresh
        return [Launch(function, (len(tasks), 1), UPDATE_THREADS, 0, fields | {"tasks": tasks.address})]

    def run_stateless(self, mode: Mode, count: int, fields: Fields, stream: int, lend: Callable[[int], int]) -> None:
        """A pass straight from `fields["parameters"]`, in memory from `lend`, which takes bytes and gives an address.

        It shares nothing that changes with other calls, so it needs no `serving`, and a CUDA graph can capture it.
        """
        compiled, driver = self.compiled(mode), self.device.driver
        replicas, scratch = compiled.demand(count)
        zeroed, tables = round_up(self._packed_bytes + replicas, 256), round_up(2 * self.spec.size * self.half, 256)
        start = lend(zeroed + tables + scratch)
        weights = {"parameters": fields["parameters"], "packed": start}
        weights["tables"] = start + zeroed if self.half else fields["parameters"]
        memory = {"replicas": start + self._packed_bytes, "scratch": start + zeroed + tables}
        job = fields | weights | memory | {"layout": self.layout.address, "mean": 1}
        reads_weights = self.spec.layers or mode.kind == "forward" or mode.input_gradient
        launches = (self._packing(weights) if reads_weights else []) + compiled.launches_within(count, job)
        with driver.current():
            if zeroed:
                driver.clear(start, zeroed, stream)
            driver.launch(launches, stream)

    def forward(self, weights: CudaWeights, x: DeviceArray, y: DeviceArray) -> None:
        # Preparing a launch takes longer than a small batch does, and callers tend to reuse their buffers.
        key = x.rows, y.rows, x.shape
        if key != weights.latest_forward[0]:
            job = weights.fields | {"x": x.rows, "y": y.rows}
            weights.latest_forward = key, *self.tuned(Mode("forward"), len(x), job).launches(len(x), job)
        self.device.driver.launch(weights.latest_forward[1])

    def backward(
        self, weights: CudaWeights, x: DeviceArray, dy: DeviceArray, gradient: DeviceArray, dx: DeviceArray | None
    ) -> None:
        self._differentiate(Mode("backward", dx is not None), weights, gradient, x=x, y=dy, dx=x if dx is None else dx)

    def backward_backward(
        self,
        weights: CudaWeights,
        x: DeviceArray,
        dy: DeviceArray,
        v: DeviceArray,
        gradient: DeviceArray,
        dx: DeviceArray,
        ddy: DeviceArray,
    ) -> None:
        self._differentiate(Mode("second", True), weights, gradient, x=x, y=dy, v=v, dx=dx, ddy=ddy)

    def _differentiate(self, mode: Mode, weights: CudaWeights, gradient: DeviceArray, **arrays: DeviceArray) -> None:
        job = weights.fields | {name: array.rows for name, array in arrays.items()}
        launches, _ = self.compiled(mode).launches(len(arrays["x"]), job | {"gradient": gradient.address, "mean": 1})
        self.device.driver.launch(launches)

    def start(self, parameters: DeviceArray, recipe: Recipe) -> CudaRun:
        coded = any(parameter.bits for parameter in self.spec.parameters)
        return CudaRun(self, CudaWeights(self, parameters, coded), parameters, recipe)

    def coverage(self, batch: int) -> float:
        """The rows that a batch reads, for each value in the tables."""
        return batch * sum(rows for _, rows in self._program.reads) / max(1, self.spec.size - self.spec.network_size)
