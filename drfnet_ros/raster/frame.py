"""A pedestrian's own frame (x ahead, y to the left), and the grid that is laid out in it.

The grid's nodes are evenly spaced in u = d / sqrt(d² + scale²), for a distance d from its centre.
They are under a metre apart along the likely path and metres apart at the rim, and the grid
stretches ahead with the pedestrian's speed.
"""

import numpy as np
import torch
from torch import Tensor

from drfnet_ros.raster.constant import Constant
from drfnet_ros.scene.motion import LAGS_S, Motion, or_zero

NODES = 24
U_LIMIT = 0.93
TOP_SPEED_MPS = 8.0
TRACK_FEATURES = 21 + 4 * len(LAGS_S)
_AT_REST_M, _STRETCH_S = np.array([(0, 8, 8), (4.5, 2.5, 0)], np.float32)

_U = np.linspace(-U_LIMIT, U_LIMIT, NODES)
_SPREAD = _U / np.sqrt(1 - _U**2)
_COLUMNS_M, _ROWS_M = np.array([_U**0, _SPREAD, 0 * _U]), np.array([0 * _U, 0 * _U, _SPREAD])
# A layout times this is ([x, y], nodes), row after row.
NODE_XY_M = np.stack([np.tile(_COLUMNS_M, NODES), np.repeat(_ROWS_M, NODES, axis=1)], axis=1)
_LINES_M = Constant(np.hstack([_COLUMNS_M, _ROWS_M]))
_CENTRE_AND_SCALE = Constant([(1, 0, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)])


def heading_rad(motion: Motion, yaw_rad: np.ndarray) -> np.ndarray:
    """The way each pedestrian walks, turning to the way they face as they come to a stop."""
    ahead = motion.velocity_mps + 0.1 * _facing(yaw_rad)
    # Rounding error must not choose the heading of someone who stands still.
    return np.arctan2(ahead[:, 1], ahead[:, 0]) * (np.hypot(*ahead.T) > 1e-6)


def rotation_to_local(heading_rad: np.ndarray) -> np.ndarray:
    """Matrices (n, 2, 2) that take a vector in the map's frame to each pedestrian's."""
    cos, sin = np.cos(heading_rad), np.sin(heading_rad)
    return np.array([cos, sin, -sin, cos]).T.reshape(-1, 2, 2)


def grid_layout(speed_mps: np.ndarray) -> np.ndarray:
    """Each grid's centre along x, and its scales along x and y, in metres (n, 3)."""
    return np.minimum(speed_mps, TOP_SPEED_MPS)[:, None] * _STRETCH_S + _AT_REST_M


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


def squares(vectors: Tensor) -> Tensor:
    """The squared lengths (n, 1, ...) of vectors (n, [x, y], ...)."""
    x, y = (vectors * vectors).split(1, dim=1)
    return x + y


def track_features(
    motion: Motion, yaw_rad: np.ndarray, to_local: np.ndarray, usual_roughness_m: np.ndarray
) -> np.ndarray:
    """Each pedestrian's own past as numbers: pixels are too coarse to show a walking speed.

    The first two are the velocity. Differences are compressed, because a centimetre matters for
    a clean track and half a metre may be noise for another.
    """
    from_map = to_local.transpose(0, 2, 1)
    velocity = motion.velocity_mps[:, None] @ from_map
    speed = np.hypot(velocity[..., 0], velocity[..., 1])
    velocity = velocity * (TOP_SPEED_MPS / np.maximum(speed, TOP_SPEED_MPS))[..., None]
    span_s = motion.span_s[:, None]
    window_s = np.minimum(LAGS_S, span_s)
    mean_velocity = motion.travelled_m @ from_map / np.maximum(window_s, 0.01)[..., None]
    change = (mean_velocity - velocity) * (span_s > 0)[..., None]
    reported = or_zero(motion.reported_mps[:, None] @ from_map - velocity)
    # Training mirrors frames, and a turn to the left with them.
    a, b, c, d = to_local.reshape(-1, 4).T
    turned_rad = or_zero(motion.turned_rad) * np.sign(a * d - b * c)[:, None]
    usual_m = usual_roughness_m + np.zeros((len(speed), 2))
    columns = [
        velocity,
        np.log(speed + 0.01) / 2,
        np.arcsinh(change / 0.05) / 2,
        np.log(np.hypot(change[..., 0], change[..., 1]) + 0.005) / 3 + 1,
        window_s / LAGS_S,
        np.log(motion.roughness_m + 0.001) / 3 + 1,
        motion.roughness_m > 0,
        motion.unseen_s * 2,
        np.arcsinh(reported / 0.05) / 2,
        np.isfinite(motion.reported_mps[:, 0]),
        or_zero(np.log(np.abs(motion.reported_std_m).clip(0.02, 1.0) / 0.1)),
        np.isfinite(motion.reported_std_m),
        _facing(yaw_rad)[:, None] @ from_map,
        np.arcsinh(turned_rad / 0.05) / 2,
        (np.log(np.abs(turned_rad) + 0.01) / 3 + 1) * np.isfinite(motion.turned_rad),
        (np.log(usual_m + 0.003) / 3 + 1) * (usual_m > 0),
        usual_m > 0,
    ]
    return np.concatenate([c.reshape(len(speed), -1) for c in columns], axis=1, dtype=np.float32)


def _facing(yaw_rad: np.ndarray) -> np.ndarray:
    return or_zero(np.array([np.cos(yaw_rad), np.sin(yaw_rad)]).T)
