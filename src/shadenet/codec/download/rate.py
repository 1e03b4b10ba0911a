"""Estimating the entropy-coded size of latents, by the context model that was trained with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shadenet.reference.priced import cell_bits
from shadenet.spec.model import ModelSpec
from shadenet.spec.priced import NEIGHBOURS, PricedPyramid


def latent_bits(model: ModelSpec, parameters: NDArray[np.float32], cells: int = 1 << 13) -> float:
    """Return the bits of the rounded latents. So many `cells` stand for the largest grid, and fewer for the others."""
    assert isinstance(model.encoding, PricedPyramid)
    arrays, total = model.views(parameters), 0.0
    grids = [arrays[each.name] for each in model.parameters if each.role == "grid"]
    for index, grid in enumerate(grids):
        down, across, _ = grid.shape
        count = min(down * across, max(cells // 8, cells * grid.size // grids[0].size))
        # One cell from each of `count` equal runs. The same cells are drawn every time, so that estimates compare.
        edges = np.arange(count + 1) * (down * across) // count
        y, x = np.divmod(np.random.default_rng(index).integers(edges[:-1], edges[1:]), across)
        read = [_rounded(grid, x + right, y + lower) for right, lower in ((0, 0), *NEIGHBOURS)]
        context = arrays["encoding.context"][index % len(model.encoding.grids)]
        total += float(cell_bits(read[0], np.stack(read[1:]), context).sum(dtype=np.float64)) * down * across / count
    return total


def _rounded(grid: NDArray[np.float32], x: NDArray[np.int64], y: NDArray[np.int64]) -> NDArray[Any]:
    inside = (x >= 0) & (x < grid.shape[1]) & (y >= 0)
    return np.asarray(np.rint(grid[y * inside, x * inside]) * inside[:, None])
