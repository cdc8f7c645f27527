"""Folds a `Field`'s factor and walls into its Gaussians, which leaves a plain mixture.

Each Gaussian is sampled at the 3 x 3 points of Gauss-Hermite quadrature. The factor at those points
gives its new weight, mean and width. The tests compare the result with `reference.cell_masses`.
"""

import math

import numpy as np

from drfnet_ros.features.layout import NODES
from drfnet_ros.forecast.fields import BEHIND_WALLS, OPENS_ROWS, Field
from drfnet_ros.forecast.kernels.factor import factor_at, factor_at_nodes
from drfnet_ros.jit import kernel

_POINTS = np.array([-math.sqrt(3), 0, math.sqrt(3)])
_SHARES = np.array([1 / 6, 2 / 3, 1 / 6])
# If one point takes all the weight, the quadrature sees no width at all.
_LEAST_VARIANCE_KEPT = 0.3


@kernel(fastmath=True, inline="always")
def _share_let_through(opens: np.ndarray, step: int, x: float, y: float) -> float:
    column = int(min(max(x + OPENS_ROWS // 2, 0), OPENS_ROWS - 1))
    row = int(min(max(y + OPENS_ROWS // 2, 0), OPENS_ROWS - 1))
    late = min(max(opens[row * OPENS_ROWS + column] - step - 1, 0), 1)
    return 1 - late * (1 - BEHIND_WALLS**2)


@kernel(fastmath=True, error_model="numpy")
def fold(field: Field, steps: np.ndarray) -> np.ndarray:
    """`Field.prior` at some steps, reweighted so that it needs no factor. The weights sum to 1."""
    count, _, _, components = field.prior.shape
    out = np.empty((count, len(steps), 4, components), np.float32)
    unfolded = np.empty(NODES * NODES, np.float32)
    has_factor, has_walls = field.factor.size or field.flow.size, field.opens.size
    for who in range(count):
        to_grid, opens = field.to_grid[who], field.opens[who]
        for at, step in enumerate(steps):
            factor = factor_at_nodes(field, who, step, unfolded)
            prior, folded, total = field.prior[who, step], out[who, at], 0.0
            for k in range(components):
                mean_x, mean_y, sigma = prior[1, k], prior[2, k], prior[3, k]
                mass, shift_x, shift_y, square = 1e-30, 0.0, 0.0, 0.0
                for i in range(3):
                    for j in range(3):
                        x, y = mean_x + sigma * _POINTS[i], mean_y + sigma * _POINTS[j]
                        share = _SHARES[i] * _SHARES[j]
                        if has_factor:
                            share *= factor_at(factor, to_grid, x, y)
                        if has_walls:
                            share *= _share_let_through(opens, step, x, y)
                        mass += share
                        shift_x += share * _POINTS[i]
                        shift_y += share * _POINTS[j]
                        square += share * (_POINTS[i] ** 2 + _POINTS[j] ** 2)
                shift_x, shift_y = shift_x / mass, shift_y / mass
                variance = (square / mass - shift_x**2 - shift_y**2) / 2
                folded[0, k] = prior[0, k] * mass
                folded[1, k], folded[2, k] = mean_x + sigma * shift_x, mean_y + sigma * shift_y
                folded[3, k] = sigma * math.sqrt(max(variance, _LEAST_VARIANCE_KEPT))
                total += folded[0, k]
            for k in range(components):
                folded[0, k] /= total
    return out
