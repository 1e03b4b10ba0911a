"""How far a run's bits and error usually are from their last values, if nothing steers it."""

import math

import numpy as np
from numpy.typing import NDArray

_SHARES = np.linspace(0.095, 0.95, 10)
_VISITS = 140, 1500
"""How often a short and a long run draw each texel. A short run stays above its last values for longer."""
_BITS = (
    (1.6, 1.48, 1.38, 1.28, 1.2, 1.12, 1.045, 0.995, 0.996, 1),
    (1.45, 1.26, 1.18, 1.14, 1.1, 1.04, 1.0, 0.99, 0.991, 1),
)
_ERRORS = (
    (2.3, 2.1, 1.9, 1.7, 1.52, 1.35, 1.2, 1.09, 1.03, 1),
    (1.7, 1.78, 1.68, 1.55, 1.43, 1.28, 1.17, 1.08, 1.03, 1),
)
"""Both tables are from runs on crops of the shared materials, at each of `_SHARES` of a short and of a long run."""


def excess(done: float, visits: float) -> NDArray[np.float64]:
    """Return those two factors after a share of a run that draws each texel so many times."""
    by_length = ([np.interp(done, _SHARES, row) for row in table] for table in (_BITS, _ERRORS))
    return np.array([np.interp(math.log(visits), np.log(_VISITS), each) for each in by_length])
