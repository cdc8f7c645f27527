"""A pedestrian's distribution at one step, as a few weighted points.

Each Gaussian of the prior is replaced by a fixed pattern of points, which are then weighted by the
factor and the walls. That takes a small part of the time of rasterising the distribution, and is
not limited to the cells' 0.5 m. The tests compare the points with the rasterised grids.
"""

import math
from functools import cache

import numpy as np

from drfnet_ros.features.layout import NODES
from drfnet_ros.forecast.fields import MAX_SIDE, OPENS_ROWS, Field
from drfnet_ros.forecast.kernels.factor import factor_at, factor_at_nodes
from drfnet_ros.jit import kernel
from drfnet_ros.model.config import CELL_M

X, Y, WEIGHT, VARIANCE = range(4)  # the rows of an array of points
_NEGLIGIBLE = 1e-3  # a Gaussian with less of the prior's weight gets no points
_BLOCKED = 1e-5  # what a point behind a wall keeps, so that something is left if all of them are
_WALLED_IN = 0.5
_GRID_PATTERNS = 12  # a distribution that is only a grid gets as many points as 12 Gaussians

_kernel = kernel(fastmath=True, error_model="numpy")


@cache
def gaussian_pattern(count: int) -> np.ndarray:
    """An even number of points (2, count) that cover a standard Gaussian evenly.

    Each stands for a small Gaussian of variance 1 / count, and the whole has unit covariance.
    """
    rank = np.arange(count // 2)
    radius = np.sqrt(-2 * np.log(1 - (rank + 0.5) / len(rank)))
    angle = rank * np.pi * (3 - math.sqrt(5))  # the golden angle
    half = radius * np.array([np.cos(angle), np.sin(angle)])
    pattern = np.hstack([half, -half])
    variances, axes = np.linalg.eigh(pattern @ pattern.T / count)
    whiten = axes * np.sqrt((1 - 1 / count) / variances) @ axes.T
    return (whiten @ pattern).astype(np.float32)


@_kernel
def point_capacity(field: Field, pattern: np.ndarray) -> int:
    return pattern.shape[1] * (field.prior.shape[3] or _GRID_PATTERNS)


@_kernel
def _apply_factor(factor: np.ndarray, to_grid: np.ndarray, points: np.ndarray, count: int) -> None:
    for i in range(count):
        points[WEIGHT, i] *= factor_at(factor, to_grid, points[X, i], points[Y, i])


@_kernel
def _apply_walls(opens: np.ndarray, step: int, points: np.ndarray, count: int) -> None:
    for i in range(count):
        column = int(min(max(points[X, i] + OPENS_ROWS // 2, 0), OPENS_ROWS - 1))
        line = int(min(max(points[Y, i] + OPENS_ROWS // 2, 0), OPENS_ROWS - 1))
        points[WEIGHT, i] *= min(max(step + 2 - opens[line * OPENS_ROWS + column], _BLOCKED), 1)


@_kernel
def _from_prior(prior: np.ndarray, pattern: np.ndarray, points: np.ndarray) -> int:
    count, size, least = 0, pattern.shape[1], _NEGLIGIBLE * prior[0].sum()
    for k in range(prior.shape[1]):
        weight, x, y, sigma = prior[0, k], prior[1, k], prior[2, k], prior[3, k]
        if weight >= least:
            for i in range(size):
                points[X, count + i] = x + sigma * pattern[0, i]
                points[Y, count + i] = y + sigma * pattern[1, i]
                points[WEIGHT, count + i] = weight
                points[VARIANCE, count + i] = sigma * sigma / size
            count += size
    return count


@_kernel
def _from_grid(masses: np.ndarray, points: np.ndarray) -> int:
    """Systematic resampling of the cells, for the heads that give only a grid."""
    count, passed, share = 0, 0.0, masses.sum() / points.shape[1]
    for cell in range(len(masses)):
        passed += masses[cell]
        while passed >= (count + 0.5) * share and count < points.shape[1]:
            points[X, count] = cell % MAX_SIDE - MAX_SIDE // 2 + 0.5
            points[Y, count] = cell // MAX_SIDE - MAX_SIDE // 2 + 0.5
            points[WEIGHT, count], points[VARIANCE, count] = 1, 1 / 12
            count += 1
    return count


@_kernel
def fill_points(
    field: Field, row: int, step: int, pattern: np.ndarray, scratch: np.ndarray, points: np.ndarray
) -> int:
    """Fill the start of `points` (4, `point_capacity`), and return how many there are.

    Positions are in metres from the corner of the pedestrian's cell, and the weights sum to 1.
    `scratch` holds NODES² float32.
    """
    if field.prior.shape[3]:
        count = _from_prior(field.prior[row, step], pattern, points)
        if field.factor.size or field.flow.size:
            factor = factor_at_nodes(field, row, step, scratch)
            _apply_factor(factor, field.to_grid[row], points, count)
    else:
        count = _from_grid(field.factor[row, step], points)
    if field.opens.size:
        _apply_walls(field.opens[row], step, points, count)
    scale = 1 / max(points[WEIGHT, :count].sum(), 1e-30)
    for i in range(count):
        points[X, i] *= CELL_M
        points[Y, i] *= CELL_M
        points[WEIGHT, i] *= scale
        points[VARIANCE, i] *= CELL_M * CELL_M
    return count


@_kernel
def is_walled_in(
    field: Field, row: int, step: int, pattern: np.ndarray, points: np.ndarray
) -> bool:
    """Whether most of the prior is behind walls, so that few of a pattern's points would count."""
    if not field.opens.size or not field.prior.shape[3]:
        return False
    count = _from_prior(field.prior[row, step], pattern, points)
    whole = points[WEIGHT, :count].sum()
    _apply_walls(field.opens[row], step, points, count)
    return points[WEIGHT, :count].sum() < _WALLED_IN * whole


@_kernel
def weighted_points(field: Field, rows: np.ndarray, step: int, pattern: np.ndarray) -> np.ndarray:
    """`fill_points` for several pedestrians (n, 4, points). Unused points have no weight."""
    out = np.zeros((len(rows), 4, point_capacity(field, pattern)), np.float32)
    scratch = np.empty(NODES * NODES, np.float32)
    for at in range(len(rows)):
        fill_points(field, rows[at], step, pattern, scratch, out[at])
    return out
