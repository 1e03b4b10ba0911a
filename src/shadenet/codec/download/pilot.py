"""Watching a download run, steering it, and turning its result into a file's parameters."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from shadenet.codec.download.drift import excess
from shadenet.codec.download.probing import Parameters, Probe, WeightSteps, storable
from shadenet.codec.download.rate import latent_bits
from shadenet.codec.download.steering import Goal, Steering
from shadenet.formats.ntex.contents import Contents
from shadenet.spec.model import ModelSpec
from shadenet.spec.priced import CONTRAST, PricedPyramid

Measure = Callable[[Parameters, WeightSteps], Goal]
"""Gives the real bits and error of the file that holds these parameters of `contents.model`."""

WEIGHT_BITS = 10
"""About what a file takes for each weight, with its directory."""
_LATENT_RANGE = -128, 127
_COLUMN_SCALE = CONTRAST * 255 / 2
"""A file's latents span -1 to 1, so its first layer weighs them this much more than training does."""
_CALIBRATIONS = 0.25, 0.58, 0.78
"""The shares of the run after which the estimates are checked against a real file."""
_STEERED = 0.9
"""After this share of the run, the latents hardly move, so nothing steers them."""
_NEAR_ENOUGH = 0.01
_WASTE = 1.01
"""A trim that adds bits stops when it raises the error by this factor. A smaller rise may be the sample's noise."""
_SHRINKAGES = 0.004 * 1.6 ** np.arange(10)
"""How far towards zero a trim may move the latents before it rounds them, in codes."""
_SURCHARGE_SHARES, _SURCHARGES = (0, 0.2, 0.95), (1, 2, 1)
"""Factors on the price. Soft latents overrate what a bit buys, so bits are dearer until the latents are sharp."""
_DOUBT_SHARES, _DOUBTS = (0, 0.45), (0.25, 0)
"""Early in a run, materials differ from the usual drift by about this logarithm."""


class Pilot:
    """Looks at a run between its stages, foretells the file that it will give, and steers.

    `visits` is how often the run draws each texel.
    """

    def __init__(
        self, model: ModelSpec, contents: Contents, probe: Probe, steering: Steering, measure: Measure, visits: float
    ) -> None:
        self._model, self._stored = model, contents.model
        self._probe, self._measure, self._visits = probe, measure, visits
        self._weight_bits = WEIGHT_BITS * sum(math.prod(each.shape) for each in contents.decoder_arrays)
        self._calibrations, self._correction = list(_CALIBRATIONS), Goal(1, 1)
        self._goal, self.steering = steering.goal, steering
        self._unfrozen: Parameters | None = None
        self.price = steering.price
        """The error that one bit is worth in the next stage."""

    def watch(self, done: float, trained: Parameters) -> None:
        """Set the price for the rest of a run of which this share is done."""
        if done > _STEERED:
            self._unfrozen = self._finest(trained).copy()
        else:
            self._steer(done, self._rounded(trained))
        self.price = self.steering.price * float(np.interp(done, _SURCHARGE_SHARES, _SURCHARGES))

    def _steer(self, done: float, parameters: Parameters) -> None:
        estimate = self._estimate(parameters)
        if self._calibrations and done >= self._calibrations[0]:
            del self._calibrations[0]
            self._correction = Goal(*(self._measure(*self._for_file(parameters)) / np.maximum(estimate, 1e-30)))
        expected = Goal(*(estimate * self._correction / excess(done, self._visits)))
        self.steering.follow(expected, self._correction.error, float(np.interp(done, _DOUBT_SHARES, _DOUBTS)))

    def finished(self, trained: Parameters) -> tuple[Parameters, WeightSteps]:
        """Return the file's parameters and their steps at the end of a run, trimmed if the run missed its goal."""
        parameters = self._rounded(trained)
        stored = self._for_file(parameters)
        if self._unfrozen is None:
            return stored
        real = self._measure(*stored)
        if abs(self._goal.slack(real)) < _NEAR_ENOUGH:
            return stored
        del stored
        self._trim(parameters, self._unfrozen, real)
        return self._for_file(parameters)

    def _trim(self, parameters: Parameters, unfrozen: Parameters, real: Goal) -> None:
        """Round the finest grid up or down a little more, in place, where its file measured as `real`.

        The latents that this changes lay almost halfway between two codes, so either code was nearly as good.
        """
        correction, finest = real / np.maximum(self._estimate(parameters), 1e-30), self._finest(parameters)
        slack = self._goal.slack(real)
        least_miss, chosen = abs(slack), finest.copy()
        for shrinkage in _SHRINKAGES if slack > 0 else -_SHRINKAGES:
            finest[:] = np.rint(unfrozen - np.sign(unfrozen) * shrinkage).clip(*_LATENT_RANGE)
            expected = Goal(*(self._estimate(parameters) * correction))
            miss = abs(self._goal.slack(expected))
            is_wasteful = expected.bits > real.bits and expected.error > real.error * _WASTE
            if is_wasteful or miss > least_miss + _NEAR_ENOUGH:
                break
            if miss < least_miss:
                least_miss, chosen = miss, finest.copy()
        finest[:] = chosen

    def _finest(self, parameters: Parameters) -> Parameters:
        return self._model.views(parameters)["encoding.latents.0.0"]

    def _estimate(self, rounded: Parameters) -> NDArray[np.float64]:
        return np.array([latent_bits(self._model, rounded) + self._weight_bits, self._probe.error(rounded)])

    def _rounded(self, trained: Parameters) -> Parameters:
        """Return a copy in which the latents are the whole numbers that a file can hold."""
        parameters = trained.copy()
        for array, values in zip(self._model.parameters, self._model.views(parameters).values()):
            if array.role == "grid":
                np.clip(np.rint(values, out=values), *_LATENT_RANGE, out=values)
        return parameters

    def _for_file(self, parameters: Parameters) -> tuple[Parameters, WeightSteps]:
        """Return the file's parameters, with which it computes what the rounded ones do, and their steps."""
        assert isinstance(self._model.encoding, PricedPyramid)
        flat, trained = self._stored.zeros(), self._model.views(parameters)
        arrays, steps = self._stored.views(flat), self._probe.weight_steps(parameters, self.steering.price)
        for each in self._stored.parameters:
            values = trained[each.name]
            arrays[each.name][:] = (values - _LATENT_RANGE[0]) / 255 if each.role == "grid" else values
        for first_layer in (arrays["layers.0.weight"], steps["layers.0.weight"]):
            first_layer[..., : self._model.encoding.latent_features] *= _COLUMN_SCALE
        return flat, {name: storable(step, arrays[name]) for name, step in steps.items()}
