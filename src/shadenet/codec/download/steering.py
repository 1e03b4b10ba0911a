"""Steering the price of a bit, so that a run ends at a given size or a given error."""

import math
from typing import NamedTuple

_FIRST_PRICE, _HIGHEST_PRICE = 1.0, 8.0
"""What all the bits cost together, as a multiple of the error. At the end of a run it is usually 0.5 to 1.5.

A feature that a high price has emptied never fills again. So the price has a ceiling.
"""
_PROPORTIONAL, _INTEGRAL = 1.4, 0.5
_LARGEST_MISS = 0.7
_LOWEST_PRICE = 1e-3
_LEAST_ERROR = 1e-12


class Goal(NamedTuple):
    """The smallest result whose error is at most `error`, but never one of more than `bits`.

    `bits` are those of the latents and the decoder, and may be infinite. `error` is the weighted mean square of
    level 0 in stored units, and may be 0. A measurement of a result has the same two fields.
    """

    bits: float
    error: float

    def slack(self, result: "Goal") -> float:
        """Return the logarithm of the factor by which a result is too large or too good, or else too small and poor."""
        ratios = result.bits / self.bits, self.error / max(result.error, 1e-30)
        return math.log(max(*ratios, 1e-30))


class Steering:
    """A controller that holds a run at its goal. `price` is the error that one bit is worth.

    It starts from the `likely` result, in training's own measure of error.
    """

    def __init__(self, goal: Goal, likely: Goal) -> None:
        self.goal, self._miss = goal, 0.0
        self.price = _FIRST_PRICE * max(likely.error, _LEAST_ERROR) / max(likely.bits, 1)

    def follow(self, expected: Goal, error_scale: float = 1, doubt: float = 0) -> None:
        """Set the price for the next stage, given the result that the run is now heading for.

        The errors of the goal and of `expected` are `error_scale` times training's own, in which the price is set.
        The first `doubt` of a miss may be the forecast's own, and is ignored.
        """
        slack = self.goal.slack(expected)
        miss = _within(slack - _within(slack, -doubt, doubt), -_LARGEST_MISS, _LARGEST_MISS)
        even = max(expected.error, self.goal.error, _LEAST_ERROR) / error_scale / expected.bits
        price = self.price * math.exp(_PROPORTIONAL * (miss - self._miss) + _INTEGRAL * miss)
        self.price, self._miss = _within(price, _LOWEST_PRICE * even, _HIGHEST_PRICE * even), miss


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
