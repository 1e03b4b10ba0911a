"""Training on a GPU. A step is a pass and an update, with no word from the host."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from shadenet.backends.cuda import overlap
from shadenet.backends.cuda.arrays import DeviceArray
from shadenet.backends.cuda.job import Fields, Fork, Launch
from shadenet.backends.cuda.plan import Mode
from shadenet.backends.cuda.source import LISTED, UPDATE_THREADS, PassSource, update_source
from shadenet.backends.protocol import Pairs, Source
from shadenet.backends.run import BaseRun, task_table
from shadenet.scalar.sampling import source_words
from shadenet.spec.model import BLOCK
from shadenet.spec.training import Recipe

if TYPE_CHECKING:
    from shadenet.backends.cuda.engine import CudaEngine, CudaWeights

_GRAPH_STEPS = 16
_SCARCE, _CROWDED = 1 / 8, 1 / 2
"""Below one coverage, flagging the touched blocks costs less than reading all. Above the other, few are untouched."""


@dataclass
class _Step:
    """`key` says for what source and settings. `memory` is what the launches use and nothing else keeps alive."""

    key: object
    launches: list[Launch | Fork]
    memory: object
    replay: Callable[[], None] | None = None
    overlap: tuple[PassSource, Launch, Fields] | None = None
    """What it takes to overlap the last two launches, which is worth preparing only for a step that is repeated."""
    repeats: int = 0


class CudaRun(BaseRun):
    def __init__(self, engine: CudaEngine, weights: CudaWeights, parameters: DeviceArray, recipe: Recipe) -> None:
        device, spec = engine.device, engine.spec
        super().__init__(device, spec, parameters, recipe)
        self._engine, self._weights = engine, weights
        self._source, self._shared = update_source(spec, recipe.rules, engine.half)
        self._tasks = {
            flagged: device.upload(task_table(spec, 4 * UPDATE_THREADS, chunk, self.muon))
            for flagged, chunk in ((False, 16 * UPDATE_THREADS), (True, LISTED * BLOCK))
        }
        self._exact = device.zeros((2 * (spec.size + 1) * recipe.deterministic,), "int64")
        self._muon_scratch = device.zeros((4 * spec.network_size * self.muon,))
        self._latest = _Step(None, [], None)
        self.reload()

    def _job(self) -> Fields:
        arrays = {**self.state, "gradient": self.gradient, "hyper": self.hyper, "exact": self._exact}
        flags = {"sparse": self.recipe.sparse, "frozen": self.recipe.frozen}
        return self._weights.fields | {name: array.address for name, array in arrays.items()} | flags

    def _over_tasks(self, name: str, job: Fields, tasks: DeviceArray | None = None) -> Launch:
        tasks, shared = tasks or self._tasks["touched" in job], self._shared if name == "update" else 0
        job = {"tickets": len(tasks)} | job | {"tasks": tasks.address, "scratch": self._muon_scratch.address}
        function = self._engine.device.kernel(self._source, name, shared)
        return Launch(function, (len(tasks), 1), UPDATE_THREADS, shared, job)

    def reload(self) -> None:
        self._engine.device.driver.launch([self._over_tasks("refresh", self._job())])

    def update(self) -> None:
        self._engine.device.driver.launch([self._over_tasks(name, self._job()) for name in ("inspect", "update")])

    def _prepare(self, key: object, source: Source) -> _Step:
        device, recipe, job = self._engine.device, self.recipe, self._job()
        words = None
        if isinstance(source, Pairs):
            batch = source.batch or len(source.x)
            job |= {"x": source.x.rows, "y": source.y.rows, "rows": len(source.x) if source.batch else 0}
            job |= {} if source.weights is None else {"weights": source.weights.rows}
        else:
            batch, words = source.batch, device.upload(source_words(source.stack))
            job |= {"texels": source.records.address, "stride": source.stack.stride, "source": words.address}
        job["mean"] = 1 / (batch * self.spec.outputs)
        coverage = self._engine.coverage(batch)
        job["crowded"] = coverage > _CROWDED
        if recipe.sparse and 0 < coverage < _SCARCE:
            job["touched"] = self.touched.address
        mode = Mode("train", loss=recipe.loss, texels=words is not None, exact=recipe.deterministic)
        compiled = self._engine.tuned(mode, batch, job)
        launches, scratch = compiled.launches(batch, job)
        if recipe.deterministic:
            grid = self.spec.size // UPDATE_THREADS + 1, 1
            launches.append(Launch(device.kernel(self._source, "resolve"), grid, UPDATE_THREADS, 0, job))
        step = _Step(key, [*launches, self._over_tasks("update", job)], (words, scratch))
        if compiled.ends_in_one_scatter(batch) and batch >= overlap.LEAST_BATCH and not recipe.deterministic:
            step.overlap = compiled.generated, launches[-1], job
        return step

    def _overlapped(self, step: _Step, generated: PassSource, scatter: Launch, job: Fields) -> _Step:
        def update(fields: Fields, tasks: DeviceArray) -> Launch:
            return self._over_tasks("update", job | fields, tasks)

        device = self._engine.device
        tasks = device.download(self._tasks["touched" in job])
        fork, memory = overlap.overlapped(device, generated, scatter, tasks, update)
        return _Step(step.key, [*step.launches[:-2], fork], (step.memory, memory))

    def train(self, source: Source, steps: int) -> None:
        driver = self._engine.device.driver
        key: object = source, self.recipe.frozen, self.recipe.sparse
        if isinstance(source, Pairs):
            arrays = [(each.rows, each.shape) for each in (source.x, source.y, source.weights) if each is not None]
            key = arrays, source.batch, self.recipe.frozen, self.recipe.sparse
        if key != self._latest.key:
            self._latest = self._prepare(key, source)
        step = self._latest
        step.repeats += steps
        if step.overlap and step.repeats >= _GRAPH_STEPS:
            step = self._latest = self._overlapped(step, *step.overlap)
        for _ in range(steps // _GRAPH_STEPS):
            step.replay = step.replay or driver.record(step.launches * _GRAPH_STEPS)
            step.replay()
        driver.launch(step.launches * (steps % _GRAPH_STEPS))
