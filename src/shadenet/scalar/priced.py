"""What a sample pays for the bits of one cell of a `PricedPyramid`, which describes the model."""

import math
from collections.abc import Sequence

from shadenet.scalar import expr as e
from shadenet.scalar.expr import Expr, Table
from shadenet.spec.model import Parameter
from shadenet.spec.priced import (
    CONTEXT_ROWS,
    GROUP,
    LEAST_SPREAD,
    MIP_PRICE,
    NEARNESS,
    NEIGHBOURS,
    SPREAD_STARTS,
    TAP_SCALE,
    PricedPyramid,
)


def payments(
    pyramid: PricedPyramid, inputs: Sequence[Expr], arrays: Sequence[Parameter], words: list[int]
) -> list[Expr]:
    """Return what each group of features adds to the sample's loss. `words` is as for `encodings.pieces`."""
    latents = [array for array in arrays if array.role == "grid"]
    [context] = (array for array in arrays if array.role == "context")
    features, first_word = pyramid.grids[0].features, len(words)
    for array, grid, count in zip(latents, pyramid.grids * pyramid.stages, pyramid.payers() * pyramid.stages):
        words += [array.offset, array.shape[1], array.shape[0], grid.scale.bit_length() - 1, count]
    words.append(pyramid.levels - 1)

    x, y, level = (e.to_uint(e.maximum(value, 0)) for value in inputs[:3])
    level = e.minimum(level, e.word("layout", len(words) - 1))
    number = e.const(0, "uint")
    for grid in pyramid.grids[:-1]:
        number += e.select(x % grid.scale + y % grid.scale < 1, e.const(1, "uint"), 0)
    row = ((level >> 1) * len(pyramid.grids) + number) * 5 + first_word
    start, across, down, shift, payers = (e.word("layout", row + field) for field in range(5))
    column, line = e.minimum(x >> shift, across - 1), e.minimum(y >> shift, down - 1)

    price = e.select((level & 1) < 1, e.detach(inputs[3]), 0) / math.log(2) / e.to_float(payers)
    price *= e.select(level < 2, e.const(1), MIP_PRICE)

    def read_cell(right: int, lower: int, group: int) -> list[Expr]:
        # A step past the first cell wraps round to a huge number, so one comparison finds either edge.
        inside = e.select(column + right < across, e.select(line + lower < down, e.const(1), 0), 0)
        cell = e.select(inside > 0, (line + lower) * across + (column + right), 0)
        [values] = e.rows(Table("paid cells", GROUP, None, overlaps=True), [cell * features + start + group])
        return [value * inside for value in values]

    table, payments = Table(context.name, GROUP, (context.offset, context.size)), []
    for group in range(0, features, GROUP):
        first = number * (CONTEXT_ROWS * features) + (context.offset + group)
        model = [e.rows(table, [first + index * features])[0] for index in range(CONTEXT_ROWS)]
        neighbours = [read_cell(right, lower, group) for right, lower in NEIGHBOURS]
        payments.append(_cell_nats(read_cell(0, 0, group), neighbours, model) * price)
    return payments


def _cell_nats(cell: list[Expr], neighbours: list[list[Expr]], model: list[list[Expr]]) -> Expr:
    taps, centres, spreads = model[: len(NEIGHBOURS)], model[len(NEIGHBOURS)], model[len(NEIGHBOURS) + 1 :]
    misses, roughness = [], []
    for k, value in enumerate(cell):
        mean = e.total(tap[k] * other[k] for tap, other in zip(taps, neighbours)) * TAP_SCALE + centres[k]
        misses.append(_size(value - mean))
        roughness.append(e.total(_size(other[k] - mean) * share for other, share in zip(neighbours, NEARNESS)))

    nats, average = e.const(0), e.total(roughness) / len(cell)
    for k, miss in enumerate(misses):
        terms = [e.const(1), roughness[k], average, e.total(misses[:k]) / max(k, 1), e.total(misses[k - 1 : k])]
        weights = (e.exp(row[k] + start) for row, start in zip(spreads, SPREAD_STARTS))
        slope = 1 / (e.total(weight * term for weight, term in zip(weights, terms)) + LEAST_SPREAD)
        nats += _logistic_nats((miss - 0.5) * slope, slope)
    return nats


def _logistic_nats(start: Expr, width: Expr) -> Expr:
    """Return -log(sigmoid(start + width) - sigmoid(start)), in a form that cannot overflow."""
    excess = e.maximum(start, 0)
    edges = (e.exp(-excess) + e.exp(start - excess)) * (1 + e.exp(-start - width))
    return excess + e.log(edges / e.maximum(1 - e.exp(-width), 1e-6))


def _size(x: Expr) -> Expr:
    """Nearly |x|, but smooth, so that a flat region is at rest."""
    return e.sqrt(x * x + 1e-4)
