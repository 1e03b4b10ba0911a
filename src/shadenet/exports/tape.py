"""The tape: each layer's inputs and the gradient in its sums, for every sample of a batch.

A weight's gradient is a sum over the samples of products of those two. The batch is cut into slices that are summed
side by side, and a layer's matrix into blocks. A workgroup takes one block of one slice, with a thread for each row.

With cooperative matrices, a small network's own `fit` is fused: a workgroup runs a whole slice, and needs no tape.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from shadenet.exports.packing import Layout, Matrix
from shadenet.spec.checks import round_up

BLOCK_ROWS = 64
"""The most rows of a block, which is the width of a workgroup."""
CHUNK = 128
"""Matrix hardware sums so many samples in one multiplication. A slice is a whole number of chunks."""
ONES = 16 * CHUNK
"""A float16 tape starts with a matrix of so many ones, by which a bias's gradients are summed."""
MAX_SLICES = 256
FUSED_THREADS, _FUSED_SLICES = 256, 128
"""A fused workgroup takes nearly all the registers of a multiprocessor, so there need only be a slice for each."""
_FUSED_WIDTH, _FUSED_WEIGHTS = 64, 20_480
"""A longer vector does not fit in workgroup memory, and the sums of more weights do not fit in registers."""
_PLAIN_COLUMNS = 32
_MATRIX_COLUMNS = 64


class Track(NamedTuple):
    """One vector of every sample. It starts at quad `start`, and takes `pitch` quads for each sample."""

    start: int
    pitch: int
    block: int
    """How many of its values a block covers."""
    blocks: int


class Taped(NamedTuple):
    """A layer's tracks. Its blocks are the tasks from number `first_task` on."""

    matrix: Matrix
    inputs: Track
    gradients: Track
    first_task: int

    @property
    def tasks(self) -> int:
        """The number of the layer's blocks."""
        return self.inputs.blocks * self.gradients.blocks


class Tape(NamedTuple):
    """The whole tape. Its `rows` are the batch, padded to whole slices with rows that stay zero."""

    layers: tuple[Taped, ...]
    quads: int
    slices: int
    slice_rows: int
    slice_floats: int
    """The size of one slice's sums: a float for each of the network's values, and then one of loss for each thread."""
    widest: int
    """The size of the longest vector."""
    fuses: bool

    @property
    def rows(self) -> int:
        """The number of samples that the tape has room for."""
        return self.slices * self.slice_rows

    @property
    def tasks(self) -> int:
        """The number of blocks in all layers."""
        return sum(layer.tasks for layer in self.layers)


def plan_tape(places: Layout, sizes: Sequence[int], batch: int, in_halves: bool, has_matrices: bool) -> Tape:
    """Lay out the tape of a network whose vectors have these `sizes`, in float16 or else in float32."""
    widest, weights = max(sizes, default=0), sum(each.rows * each.columns for each in places.layers)
    fuses = has_matrices and widest <= _FUSED_WIDTH and 0 < weights <= _FUSED_WEIGHTS
    most_slices, step = (_FUSED_SLICES, FUSED_THREADS) if fuses else (MAX_SLICES, CHUNK)
    slice_rows = round_up(math.ceil(batch / most_slices), step)
    slices = math.ceil(batch / slice_rows)
    quads, tasks, layers = ONES // 8 if in_halves else 0, 0, []

    def track(size: int, most: int) -> Track:
        nonlocal quads
        block, blocks = min(size, most), math.ceil(size / most)
        made = Track(quads, block * blocks // (8 if in_halves else 4), block, blocks)
        quads += made.pitch * slices * slice_rows
        return made

    for matrix, inputs, outputs in zip(places.layers, sizes, sizes[1:]):
        columns = _MATRIX_COLUMNS if in_halves else _PLAIN_COLUMNS
        layers.append(Taped(matrix, track(inputs, columns), track(outputs, BLOCK_ROWS), tasks))
        tasks += layers[-1].tasks
    return Tape(tuple(layers), quads, slices, slice_rows, places.end + BLOCK_ROWS, widest, fuses)
