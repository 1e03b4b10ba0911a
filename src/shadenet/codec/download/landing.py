"""Training a download file until its real size or its real quality is where the user asked."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shadenet.codec.download.fitting import FittedDownload, fit
from shadenet.codec.download.plan import Aim, makes_mips, mean_square
from shadenet.codec.download.probing import Parameters, WeightSteps, storable
from shadenet.codec.download.steering import Goal
from shadenet.codec.floors import margin
from shadenet.codec.protocol import Outcome, Task
from shadenet.codec.results import Results
from shadenet.formats.ntex.contents import Contents
from shadenet.formats.ntex.download import deflate

SIZE_TOLERANCE, PSNR_TOLERANCE = 0.03, 0.2
"""A file has landed when it is at most this share under its budget, or at most so many dB over its floors."""
_RUNS, _RUNS_TO_PASS = 3, 5
"""The most runs that are spent on landing, and on getting within the budget and over the floors at all."""
_TRIMS = 4
_FINER, _COARSER = (1 / 2, 1 / 4), (1.5, 3)
"""The factors on the weights' steps that a trim tries. Still coarser weights lose more than training again does."""
_TRIMMABLE = 5
"""A miss of more tolerances than this is better mended by training again."""
_MOST_CORRECTION = 2
"""The greatest factor by which one run's miss changes the next one's goal."""
_STEEPNESS = 1.5
"""A file's error falls about as its size to this power."""
_EXACT_DB = 30
"""The margin that stands in for the infinite one of an exact result."""


class _Miss(NamedTuple):
    """How far a file is over its budget and over its floors, in tolerances.

    A file has landed if its `size` is from -1 to 0, or else if it is smaller and its `quality` is from 0 to 1.
    """

    size: float
    quality: float

    @property
    def excess(self) -> float:
        """Positive if the file must shrink to land, negative if it must grow, and otherwise from -1/2 to 1/2."""
        return max(self.size + 0.5, self.quality - 0.5)

    @property
    def landed(self) -> bool:
        """Whether the file is within the tolerance of whichever limit binds."""
        return abs(self.excess) <= 0.5

    @property
    def passes(self) -> bool:
        """Whether the file breaks no promise, although it may be smaller or better than it had to be."""
        return self.size <= 0 and (self.quality >= 0 or self.quality == -math.inf or self.landed)


def land(task: Task, contents: Contents, aim: Aim, strict: bool) -> Outcome:
    """Train towards the aim. If it is `strict`, trim the result or train again until the real file lands."""
    return _Landing(task, contents, aim).run(strict)


class _Landing:
    def __init__(self, task: Task, contents: Contents, aim: Aim) -> None:
        self._task, self._contents, self._aim = task, contents, aim
        error = min((mean_square(floor.psnr + PSNR_TOLERANCE / 2) for floor in aim.floors), default=0)
        self._goal = Goal(8 * aim.budget * (1 - SIZE_TOLERANCE / 2), error)
        self._latest: tuple[WeightSteps, bytes] | None = None

    def run(self, strict: bool) -> Outcome:
        job = self._task.job(self._contents, self._task.draft.request)
        results, goal, before = Results(self._aim.floors, self._aim.budget), self._goal, math.inf
        for run in range(1, _RUNS_TO_PASS + 1):
            fitted = fit(self._contents, job, goal, self._measure, self._aim.likely)
            outcome = self._assess(fitted.parameters, fitted.weight_steps)
            results.add(outcome._replace(steps=fitted.steps, training_seconds=fitted.seconds))
            first = self._miss(outcome)
            may_trim = strict and abs(first.excess) <= _TRIMMABLE
            last = self._trim(fitted, outcome, results.add) if may_trim else outcome
            miss = self._miss(last)
            del fitted
            if miss.landed:
                return results.best._replace(file=last.file, quality=last.quality)
            # A miss the same way, by over half as much, shows that the network can grow or shrink no further.
            futile = first.excess / before > 1 / 2 and abs(first.excess) > _TRIMMABLE
            patience_over = run >= _RUNS or job.request.time_limit
            if not strict or futile or (patience_over and miss.passes):
                break
            goal, before = self._corrected(goal, outcome), first.excess
        return results.best

    def _written(self, parameters: Parameters, weight_steps: WeightSteps) -> bytes:
        """A run measures its result before it returns it, so the latest file is kept."""
        if self._latest is None or self._latest[0] is not weight_steps:
            draft = self._task.draft
            compact = draft.write(self._contents, parameters)
            self._latest = weight_steps, deflate(compact, weight_steps, makes_mips(draft, self._contents))
        return self._latest[1]

    def _assess(self, parameters: Parameters, weight_steps: WeightSteps) -> Outcome:
        return self._task.assess(self._written(parameters, weight_steps))

    def _as_goal(self, outcome: Outcome) -> Goal:
        """The error is that of whichever floor is hardest, on the scale of the goal's."""
        clearance = min(margin(self._aim.floors, outcome.quality), _EXACT_DB)
        error = self._goal.error * mean_square(clearance - PSNR_TOLERANCE / 2)
        return Goal(8 * len(outcome.file.data), error or 1)

    def _measure(self, parameters: Parameters, weight_steps: WeightSteps) -> Goal:
        if not self._aim.floors:
            # No error is aimed at, so the file need not be decoded.
            return Goal(8 * len(self._written(parameters, weight_steps)), 1)
        return self._as_goal(self._assess(parameters, weight_steps))

    def _miss(self, outcome: Outcome) -> _Miss:
        quality = margin(self._aim.floors, outcome.quality) / PSNR_TOLERANCE if self._aim.floors else -math.inf
        return _Miss((len(outcome.file.data) / self._aim.budget - 1) / SIZE_TOLERANCE, quality)

    def _corrected(self, goal: Goal, outcome: Outcome) -> Goal:
        """Return the goal that a run should be given, if one with this goal ended in this outcome."""
        got = self._as_goal(outcome)
        ratios = np.clip(np.divide(goal, got), 1 / _MOST_CORRECTION, _MOST_CORRECTION)
        bits, error = (ratios * self._goal).tolist()
        if len(outcome.file.data) > self._aim.budget:
            # The run may have stopped at its error before it reached its bits, and then only the error can shrink it.
            error = goal.error * (got.bits / self._goal.bits) ** _STEEPNESS
        return Goal(bits, error)

    def _trim(self, fitted: FittedDownload, outcome: Outcome, keep: Callable[[Outcome], object]) -> Outcome:
        """Look for the least change in the weights' steps at which the file lands, and return the last one tried."""
        arrays = self._contents.model.views(fitted.parameters)
        miss = self._miss(outcome)
        too_much = miss.excess > 0
        untried, near, far = list(_COARSER if too_much else _FINER), 1.0, 0.0
        for _ in range(_TRIMS):
            if miss.landed or not (far or untried):
                break
            factor = math.sqrt(near * far) if far else untried.pop(0)
            steps = {name: storable(step * factor, arrays[name]) for name, step in fitted.weight_steps.items()}
            keep(outcome := self._assess(fitted.parameters, steps))
            miss = self._miss(outcome)
            near, far = (factor, far) if (miss.excess > 0) == too_much else (near, factor)
        return outcome
