"""Tensor functions between metres and the nodes of a pedestrian's grid (see `layout`)."""

import numpy as np
import torch
from torch import Tensor

from drfnet_ros.features.constant import Constant
from drfnet_ros.features.layout import NODES, U_LIMIT

_U = np.linspace(-U_LIMIT, U_LIMIT, NODES)
_SPREAD = _U / np.sqrt(1 - _U**2)
_COLUMNS_M, _ROWS_M = np.array([_U**0, _SPREAD, 0 * _U]), np.array([0 * _U, 0 * _U, _SPREAD])
# A layout times this is ([x, y], nodes), row after row.
NODE_XY_M = np.stack([np.tile(_COLUMNS_M, NODES), np.repeat(_ROWS_M, NODES, axis=1)], axis=1)
_LINES_M = Constant(np.hstack([_COLUMNS_M, _ROWS_M]))
_NUMBERS = Constant(np.arange(NODES)[:, None])
_CENTRE_AND_SCALE = Constant([(1, 0, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)])


def node_positions(layout: Tensor) -> tuple[Tensor, ...]:
    """The x of each grid's columns and the y of its rows, both (n, NODES)."""
    return tuple((layout @ _LINES_M.beside(layout).to(layout.dtype)).split(NODES, dim=1))


def centre_and_scale(layout: Tensor) -> tuple[Tensor, ...]:
    """Both as (n, [x, y], 1)."""
    return tuple((layout @ _CENTRE_AND_SCALE.beside(layout)).view(-1, 4, 1).split(2, dim=1))


def node_coordinates(layout: Tensor, xy_m: Tensor) -> Tensor:
    """Points (n, [x, y], points) as a fractional column and row of each grid."""
    centre_m, scale_m = centre_and_scale(layout)
    offset_m = xy_m - centre_m
    u = offset_m / torch.sqrt(offset_m * offset_m + scale_m * scale_m)
    return (u + U_LIMIT) * ((NODES - 1) / (2 * U_LIMIT))


def node_shares(layout: Tensor, xy_m: Tensor) -> Tensor:
    """The bilinear weights of points (n, [x, y], points): (n, [column, row], NODES, points)."""
    at = node_coordinates(layout, xy_m)[:, :, None]
    return (1 - (at - _NUMBERS.beside(layout)).abs()).relu()


def squares(vectors: Tensor) -> Tensor:
    """The squared lengths (n, 1, ...) of vectors (n, [x, y], ...)."""
    x, y = (vectors * vectors).split(1, dim=1)
    return x + y
