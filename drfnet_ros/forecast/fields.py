"""From distributions in each pedestrian's own frame to `Field`s on the map's lattice."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from drfnet_ros.forecast.lattice import MAX_BODY_CELLS, MAX_SIDE, Field
from drfnet_ros.model.config import CELL_M, STEPS
from drfnet_ros.model.distributions import Categorical, Distribution, Mixture, Modulated
from drfnet_ros.raster.view import Queries

LEAST_RADIUS_M = 0.3


class TensorField(NamedTuple):
    """A `Field` where the network left it, which may be a GPU."""

    cell: Tensor
    prior: Tensor
    factor: Tensor
    to_grid: Tensor
    radius: Tensor
    opens: Tensor

    def rows(self, chosen: slice | Tensor) -> "TensorField":
        return TensorField._make(part[chosen] for part in self)

    def on_host(self) -> Field:
        return Field._make(part.cpu().contiguous().numpy() for part in self)

    def is_sound(self) -> Tensor:
        """Which pedestrians' numbers can be drawn: all finite, and near enough to matter."""
        size = self.prior.abs().sum(dim=(1, 2, 3)) / max(self.prior.shape[3], 1)
        return (size < 1e6) & self.factor.sum(dim=(1, 2)).isfinite()


def body_radius_m(size_m: np.ndarray) -> np.ndarray:
    radius_m = np.nan_to_num(size_m).max(axis=1) / 2
    return radius_m.clip(LEAST_RADIUS_M, MAX_BODY_CELLS * CELL_M).astype(np.float32)


def to_field(distribution: Distribution, queries: Queries, radius_m: Tensor) -> TensorField:
    position = queries.xy_m / CELL_M
    cell = position.floor()
    inside = (position - cell).float()
    # From the cell's corner, in cells, to the local frame in metres.
    linear = queries.to_local * CELL_M
    to_local = torch.cat([linear, -linear @ inside[..., None]], dim=2)
    to_grid = to_local.clone()
    to_grid[:, 0, 2] -= queries.layout[:, 0]
    to_grid /= queries.layout[:, 1:, None]

    if isinstance(distribution, Categorical):
        prior, factor = to_grid.new_zeros(len(cell), STEPS, 4, 0), _turned(distribution, to_local)
    else:
        if isinstance(distribution, Modulated):
            local, factor = distribution.prior, distribution.factor.flatten(2)
        else:
            assert isinstance(distribution, Mixture)
            local, factor = distribution.as_round(), to_grid.new_zeros(len(cell), STEPS, 0)
        weight, x_m, y_m, sigma_m = local.unbind(2)
        (a, b), (c, d) = (queries.to_local / CELL_M).permute(1, 2, 0)[..., None, None]
        x, y = inside.T[..., None, None]
        prior = torch.stack(
            [weight, x + a * x_m + c * y_m, y + b * x_m + d * y_m, sigma_m / CELL_M], 2
        )
    no_walls = to_grid.new_zeros(len(cell), 0)
    return TensorField(cell.long(), prior, factor, to_grid, radius_m / CELL_M, no_walls)


def gaussian_field(
    xy_m: np.ndarray,
    weight: np.ndarray,
    offset_m: np.ndarray,
    sigma_m: np.ndarray,
    radius_m: np.ndarray,
) -> TensorField:
    """Round Gaussians at offsets (n, steps, 2, k) in the map's axes; the rest is (n, steps, k)."""
    cell, inside = np.divmod(xy_m / CELL_M, 1)
    x, y = np.moveaxis(inside[:, None, :, None] + offset_m / CELL_M, 2, 0)
    prior = np.stack(np.broadcast_arrays(weight, x, y, sigma_m / CELL_M), axis=2)
    return TensorField(
        torch.from_numpy(cell).long(),
        torch.from_numpy(prior).float(),
        torch.zeros(len(cell), STEPS, 0),
        torch.zeros(len(cell), 2, 3),
        torch.from_numpy(radius_m / CELL_M).float(),
        torch.zeros(len(cell), 0),
    )


def _turned(distribution: Categorical, to_local: Tensor) -> Tensor:
    """The paper's grids, resampled onto the lattice cells around each pedestrian."""
    out = np.zeros((len(to_local), STEPS, MAX_SIDE, MAX_SIDE), np.float32)
    from_corner = np.array([[1, 0, 0.5 - MAX_SIDE // 2], [0, 1, 0.5 - MAX_SIDE // 2], [0, 0, 1]])
    for planes, masses, affine in zip(
        out, distribution.masses().cpu().numpy(), to_local.cpu().numpy(), strict=True
    ):
        to_pixels = -(affine @ from_corner)[::-1] / CELL_M
        to_pixels[:, 2] += np.array([distribution.aside_m, distribution.ahead_m]) / CELL_M - 0.5
        for plane, mass in zip(planes, masses, strict=True):
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(mass, to_pixels, plane.shape, plane, flags)
    return torch.from_numpy(out).flatten(2).to(to_local.device)
