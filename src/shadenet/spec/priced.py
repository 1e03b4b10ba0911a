"""The download codec's encoding: a pyramid of whole-number latents that pay for their bits."""

import itertools
from dataclasses import dataclass

from shadenet.errors import InputError
from shadenet.spec.encodings import Slot
from shadenet.spec.pyramid import LatentPyramid
from shadenet.spec.storage import Storage

CONTRAST = 1 / 8
"""A latent z becomes the feature (z + 1/2) × CONTRAST. The half is there because a file's 256 codes have no middle."""
NEIGHBOURS = ((-1, 0), (0, -1), (-1, -1), (1, -1), (-2, 0), (0, -2))
"""The cells that predict a cell, as steps across and down. A decoder has read them all before it."""
NEARNESS = (0.25, 0.25, 0.125, 0.125, 0.125, 0.125)
"""How much each neighbour counts towards the roughness around a cell."""
TAP_SCALE = 0.3
"""The context's weights of neighbours are multiplied by this, so that they train more slowly."""
GROUP = 4
"""Features are modelled in independent groups of so many. Larger groups do not fit in a GPU's registers."""
MIP_PRICE = 2.0
"""A bit costs this much more in the stages after the first, which hold only mips."""
LEAST_SPREAD = 0.021
SPREAD_STARTS = (-1.8, -1.8, -2.3, -2.3, -3.3)
"""The logarithms from which the weights of a spread's five terms start."""
CONTEXT_ROWS = len(NEIGHBOURS) + 1 + len(SPREAD_STARTS)


@dataclass(frozen=True)
class PricedPyramid(LatentPyramid):
    """A pyramid whose inputs are (x, y, level, price). Training adds price × bits to the loss of every sample.

    The bits are those of one cell under the sample. Over all the texels of a stage's first level they add up to the
    bits of that stage's latents. Each latent has a logistic distribution, from a context model that trains too.
    For each grid and feature, the model's rows are:

    - the weights of the `NEIGHBOURS` and a constant, which give the mean;
    - the logarithms of five weights, which give the spread. They weigh 1, this feature's roughness (how far its
      neighbours are from its mean), the average roughness of its `GROUP`, the average miss of the group's earlier
      features, and the miss of the one just before.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grids[0].features % GROUP:
            raise InputError(f"A grid's features must be a multiple of {GROUP}, not {self.grids[0].features}.")
        for finer, coarser in itertools.pairwise(self.grids):
            if finer.scale >= coarser.scale or finer.features != coarser.features:
                raise InputError("Each grid must be coarser than the one before it, and have as many features.")

    def payers(self) -> list[int]:
        """Return, for each grid, how many of a cell's texels pay for that cell.

        A texel pays for the finest grid in which it is not a cell's first texel, and otherwise for the last grid.
        """
        scales = [1, *(grid.scale for grid in self.grids)]
        counts = [(coarser // finer) ** 2 - 1 for finer, coarser in itertools.pairwise(scales)]
        return [*counts[:-1], counts[-1] + 1]

    def width(self, inputs: int) -> int:
        """Return the number of features."""
        self._require(inputs, 4, 4)
        return self.features

    def slots(self, inputs: int) -> list[Slot]:
        """Return the gains, then the context model, then the latents."""
        plain = super().slots(inputs)
        context = Slot("context", (len(self.grids), CONTEXT_ROWS, self.grids[0].features), "context")
        latents = [slot._replace(storage=Storage((8,), whole=True)) for slot in plain if slot.role == "grid"]
        return [*(slot for slot in plain if slot.role == "gain"), context, *latents]
