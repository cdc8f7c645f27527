"""Where people went who had walked here as a pedestrian does now, by the trajectory memory."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drfnet_ros.features.constant import Constant
from drfnet_ros.features.layout import NODES
from drfnet_ros.features.nodes import node_shares
from drfnet_ros.scene.motion import MEMORY_AHEAD_S, MEMORY_COLUMNS

_LEADING_MPS = 0.3  # the heading of someone slower says too little
_LIKENESS = ((1.0, 0.25), (2.5, 0.45))  # of an earlier walker: within so many metres, and radians
LEAD_FEATURES = len(_LIKENESS) * (1 + 4 * len(MEMORY_AHEAD_S))
LEAD_CHANNELS = len(MEMORY_AHEAD_S)

_UNLIKENESS = Constant([(-0.5 / m**2, -1 / rad**2) for m, rad in _LIKENESS])
_AHEAD_S = Constant(np.repeat(MEMORY_AHEAD_S, 2)[:, None])
_STEADY = Constant([[1], [0]] * LEAD_CHANNELS)
# From a memory row to x at each time, and then y. Someone who starts a metre to the side of an
# earlier walker ends up about half a metre to their side.
_START, _, *_WAYS = np.eye(MEMORY_COLUMNS).reshape(-1, 2, MEMORY_COLUMNS)
_ENDS = Constant(np.stack([_START / 2 + way for way in _WAYS], axis=1).reshape(-1, MEMORY_COLUMNS))


class Leads(NamedTuple):
    """What the earlier walkers tell each of n pedestrians.

    Attributes:
        directions: (n, LEAD_FEATURES) how many walked the same way here, and the mean and spread
            of their later deviation.
        channels: (n, LEAD_CHANNELS, nodes) where they were at each of `MEMORY_AHEAD_S`, which
            shows a fork that a mean would hide. For someone who stands, walkers in any direction.
    """

    directions: Tensor
    channels: Tensor


def leads(memory: Tensor, to_local: Tensor, speed_mps: Tensor, layout: Tensor) -> Leads:
    """The arguments are as in `Queries`, and the speed is (n, 1)."""
    _, count, columns = memory.shape
    local = to_local[:, None] @ memory.mT.reshape(-1, columns // 2, 2, count)
    local = local.view(-1, columns, count)
    x_m, y_m, vx, vy, ways_m = local.split([1, 1, 1, 1, columns - 4], 1)
    pace_mps = torch.sqrt(vx * vx + vy * vy + 1e-6)
    walks = (speed_mps[..., None] > _LEADING_MPS).float()
    apart = torch.cat([x_m * x_m + y_m * y_m, (1 - vx / pace_mps) * walks], dim=1)
    weight = (_UNLIKENESS.beside(apart) @ apart).clamp(min=-30).exp() * (pace_mps > 0.01)
    stray = (ways_m / (_AHEAD_S.beside(apart) * pace_mps) - _STEADY.beside(apart)).clamp(-3, 3)
    ends_m = (_ENDS.beside(local) @ local).view(-1, 2, LEAD_CHANNELS * count)
    return Leads(_moments(weight * walks, stray), _channels(weight[:, 1:], ends_m, layout))


def _moments(weight: Tensor, stray: Tensor) -> Tensor:
    total, powers = weight.sum(dim=2, keepdim=True), torch.cat([stray, stray * stray], dim=1)
    mean, square = (weight @ powers.mT / (total + 1e-6)).split(stray.shape[1], dim=2)
    spread = torch.log((square - mean * mean).relu() + 1e-3) / 4
    moments = torch.cat([torch.asinh(mean / 0.1) / 2, spread], dim=2) * (total / (total + 0.5))
    return torch.cat([torch.log(1 + total) / 2, moments], dim=2).flatten(1)


def _channels(weight: Tensor, ends_m: Tensor, layout: Tensor) -> Tensor:
    count, share = weight.shape[2], 4 * weight / (weight.sum(dim=2, keepdim=True) + 2)
    shares = node_shares(layout, ends_m).view(-1, 2, NODES, LEAD_CHANNELS, count)
    columns, rows = shares.permute(0, 1, 3, 2, 4).flatten(1, 2).split(LEAD_CHANNELS, dim=1)
    planes = (rows * share[:, None]) @ columns.mT
    return planes.view(-1, LEAD_CHANNELS, NODES * NODES).tanh()
