"""Reading a `Field`'s factor. `reference.cell_masses` does the same in plain NumPy."""

import math

import numpy as np

from drfnet_ros.features.layout import NODES, U_LIMIT
from drfnet_ros.forecast.fields import Field
from drfnet_ros.forecast.kernels import simd
from drfnet_ros.forecast.kernels.simd import WIDTH, load, store
from drfnet_ros.jit import kernel
from drfnet_ros.model.config import PHASES


@kernel(fastmath=True, error_model="numpy", _nrt=False)
def unfold(flow: np.ndarray, step: int, out: np.ndarray) -> None:
    """Put in `out` one pedestrian's factor at one step, from their `Field.flow`."""
    (second, phase), count = divmod(step, PHASES), NODES * NODES
    part = flow.shape[1] * count
    for node in range(0, count, WIDTH):
        at = second * count + node
        target, kept = load(flow, at), load(flow, 2 * part + at)
        gap = (load(flow, part + at - count) if second else simd.splat(0)) - target
        for _ in range(phase + 1):
            gap = gap * kept
        store(out, node, simd.exp2(target + gap))


@kernel
def factor_at_nodes(field: Field, who: int, step: int, scratch: np.ndarray) -> np.ndarray:
    """One pedestrian's factor at one step, whichever form it has. `scratch` holds NODES²."""
    if not field.flow.size:
        return field.factor[who, step]
    unfold(field.flow[who], step, scratch)
    return scratch


@kernel(fastmath=True, inline="always", error_model="numpy")
def _node(along: float) -> float:
    node = (along / math.sqrt(along * along + 1) + U_LIMIT) * ((NODES - 1) / (2 * U_LIMIT))
    return min(max(node, 0.0), NODES - 1.001)


@kernel(fastmath=True, inline="always")
def factor_at(factor: np.ndarray, to_grid: np.ndarray, x: float, y: float) -> float:
    """One step's factor, interpolated between its nodes, at a point in cells from `Field.cell`."""
    column = _node(to_grid[0, 0] * x + to_grid[0, 1] * y + to_grid[0, 2])
    row = _node(to_grid[1, 0] * x + to_grid[1, 1] * y + to_grid[1, 2])
    at, right = np.uint64(int(row) * NODES + int(column)), column - int(column)
    up, one = at + np.uint64(NODES), np.uint64(1)
    below = factor[at] + right * (factor[at + one] - factor[at])
    above = factor[up] + right * (factor[up + one] - factor[up])
    return below + (row - int(row)) * (above - below)
