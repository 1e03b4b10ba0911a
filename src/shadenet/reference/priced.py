"""The bits of a `PricedPyramid`'s latents, which that class describes, and their gradients."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shadenet.reference.functions import Floats
from shadenet.reference.pyramid import Backward, Trainable, encode_pyramid
from shadenet.spec.priced import (
    GROUP,
    LEAST_SPREAD,
    MIP_PRICE,
    NEARNESS,
    NEIGHBOURS,
    SPREAD_STARTS,
    TAP_SCALE,
    PricedPyramid,
)

_TAPS = len(NEIGHBOURS)


def cell_bits(cell: Floats, neighbours: Floats, model: Floats) -> Floats:
    """Return the bits of each of [cell, feature], given [neighbour, cell, feature] and [row, feature].

    The arguments may have small imaginary parts, which then give the derivative.
    """
    groups = [slice(first, first + GROUP) for first in range(0, cell.shape[1], GROUP)]
    return np.hstack([_group_bits(cell[:, each], neighbours[..., each], model[:, each]) for each in groups])


def _group_bits(cell: Floats, neighbours: Floats, model: Floats) -> Floats:
    mean = TAP_SCALE * (model[:_TAPS, None] * neighbours).sum(0) + model[_TAPS]
    miss = np.sqrt((cell - mean) ** 2 + 1e-4)
    roughness = np.tensordot(NEARNESS, np.sqrt((neighbours - mean) ** 2 + 1e-4), 1)
    previous = np.pad(miss, ((0, 0), (1, 0)))[:, :-1]
    earlier = previous.cumsum(1) / np.maximum(np.arange(cell.shape[1]), 1)
    terms = 1, roughness, roughness.mean(1, keepdims=True), earlier, previous
    weights = np.exp(model[_TAPS + 1 :] + np.array(SPREAD_STARTS)[:, None])
    spread = LEAST_SPREAD + sum(weight * term for weight, term in zip(weights, terms))
    # A code's probability is sigmoid(high) - sigmoid(low), which is this product of three factors.
    low, high = (miss - 0.5) / spread, (miss + 0.5) / spread
    nats = _softplus(low) + _softplus(-high) - np.log(1 - np.exp(low - high))
    return np.asarray(nats / math.log(2))


def _softplus(x: Floats) -> Floats:
    return np.asarray(np.where(x.real > 0, x, 0) + np.log(1 + np.exp(np.where(x.real > 0, -x, x))))


def encode_priced(pyramid: PricedPyramid, x: Floats, arrays: Iterator[Trainable]) -> tuple[Floats, Backward]:
    """Return the features. Their backward function also adds the gradient of what the samples pay for bits."""
    gains = [next(arrays) for grid in pyramid.grids if grid.gained]
    context = next(arrays)
    latents = [next(arrays) for _ in range(pyramid.stages * len(pyramid.grids))]
    features, backward = encode_pyramid(pyramid, x, iter(gains + latents))

    def backward_all(g: Floats) -> Floats:
        _add_payments(pyramid, x, context, latents)
        return backward(g)

    return features, backward_all


def _add_payments(pyramid: PricedPyramid, x: Floats, context: Trainable, latents: list[Trainable]) -> None:
    texels = np.floor(np.maximum(x[:, :2], 0)).astype(np.int64)
    levels = np.clip(np.floor(x[:, 2]), 0, pyramid.levels - 1)
    paid = sum(((texels % grid.scale == 0).all(1) for grid in pyramid.grids[:-1]), np.zeros(len(x)))
    for index, array in enumerate(latents):
        stage, number = divmod(index, len(pyramid.grids))
        chosen = (levels == 2 * stage) & (paid == number)
        cells = np.minimum(texels[chosen] // pyramid.grids[number].scale, np.array(array.values.shape[1::-1]) - 1)
        model = Trainable(context.values[number], context.gradient[number])
        _pay(cells, x[chosen, 3] * (MIP_PRICE if stage else 1) / pyramid.payers()[number], array, model)


def _pay(cells: Floats, prices: Floats, latents: Trainable, model: Trainable) -> None:
    places = cells + np.array([(0, 0), *NEIGHBOURS])[:, None]
    inside = ((places >= 0) & (places < latents.values.shape[1::-1])).all(2, keepdims=True)
    at = tuple(np.where(inside, places, 0)[..., axis] for axis in (1, 0))
    read = latents.values[at] * inside

    def paid(values: Floats, rows: Floats) -> Floats:
        return np.asarray(cell_bits(values[0], values[1:], rows).sum(1) * prices)

    slopes = np.zeros_like(read)
    for cell, feature in np.ndindex(read.shape[::2]):
        slopes[cell, :, feature] = _slope(lambda values: paid(values, model.values), read, (cell, slice(None), feature))
    np.add.at(latents.gradient, at, slopes * inside)
    for place in np.ndindex(model.values.shape):
        model.gradient[place] += _slope(lambda rows: paid(read, rows), model.values, place).sum()


def _slope(function: Callable[[Floats], Floats], values: Floats, place: tuple[int | slice, ...]) -> Floats:
    """A derivative by a tiny imaginary step, which loses no digits."""
    moved: NDArray[Any] = values.astype(complex)
    moved[place] += 1e-30j
    return np.asarray(function(moved).imag / 1e-30)
