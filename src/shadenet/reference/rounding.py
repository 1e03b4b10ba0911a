"""Random bits, and the soft rounding of values that will be stored as whole numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shadenet.reference.functions import Floats
from shadenet.spec.training import Recipe

Words = NDArray[np.integer[Any]]
GOLDEN, _WORD = 0x9E3779B9, 0xFFFFFFFF


def scramble(value: ArrayLike) -> Words:
    """Return MurmurHash3's finaliser of each value's low 32 bits."""
    x = np.array(value, np.uint64, ndmin=1) & _WORD
    x = (x ^ x >> 16) * 0x85EBCA6B & _WORD
    x = (x ^ x >> 13) * 0xC2B2AE35 & _WORD
    return x ^ x >> 16


def softened(recipe: Recipe, offset: int, values: Floats) -> tuple[Floats, Floats]:
    """Return what training reads for the whole numbers at `offset` in the parameters, and its slope in them."""
    places = np.arange(offset, offset + values.size, dtype=np.uint64).reshape(values.shape)
    bits = scramble(scramble(places * GOLDEN + recipe.seed) + values.astype(np.float32).view(np.uint32))
    noise = np.sum([(bits >> shift) % 1024 - 511.5 for shift in (0, 10, 20)], axis=0) / 512
    return _soft_round(values + recipe.noise * noise, recipe.sharpness)


def _soft_round(x: Floats, sharpness: float) -> tuple[Floats, Floats]:
    side = 2 * (x % 1) - 1
    gain, damping = np.sqrt(1 + sharpness), 1 + sharpness * side**2
    return np.floor(x) + (1 + gain * side / np.sqrt(damping)) / 2, gain / damping**1.5
