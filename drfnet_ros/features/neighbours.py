"""How the other actors appear to a pedestrian: the nearest of them, as channels and as numbers."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from drfnet_ros.features.actors import IS_PEDESTRIAN
from drfnet_ros.features.constant import Constant
from drfnet_ros.features.layout import NODES
from drfnet_ros.features.nodes import node_shares, squares

NEIGHBOURS = 12
NEIGHBOUR_FEATURES = 17
ACTOR_CHANNELS = 8
_REACH_M = 35.0
_FAR_M2 = 1e9
_FORESIGHT_S = 6.0
_KINDS = Constant([[1], [0]])

# The rows of `Nearby.vectors`, each as a pair: for pedestrians, and for traffic.
_AT, _SPEED, _TWO_S_AGO, _FOUR_S_AGO, _ALONG, _ASIDE = np.split(np.eye(12), 6)
_TRAILS = [_AT + a * _TWO_S_AGO + b * _FOUR_S_AGO for a, b in ((1, 0), (0, 1), (0.5, 0), (-0.5, 1))]
_BOX = [_AT + a * _ALONG + b * _ASIDE for b in (0.6, -0.6) for a in (-0.8, -0.4, 0, 0.4, 0.8)]
# The points that are rasterised: a pedestrian, their trail, another actor's box, and its trail.
_MARKS = [(0, [_AT]), (0, _TRAILS), (1, _BOX), (1, _TRAILS)]
_POINTS = Constant(np.concatenate([np.array(points)[:, kind] for kind, points in _MARKS]))
_USUAL_MPS = Constant([[1.5], [6.0]])
_WEIGHTS = Constant(np.reshape([1, 1, 1, 0.5, 0.5, 0.5, 0.5, 0.5], (ACTOR_CHANNELS, 1)))

# A pedestrian's direction is their velocity. A vehicle's is its box, as it may be parked.
_WAYS = Constant(np.vstack([_AT, _SPEED[0], _ALONG[1]]))
# `neighbour_features` reads five vectors. The second is the velocity relative to one's own.
_COMPANIONS = Constant([row[0] for row in (_AT, _SPEED, _TWO_S_AGO, _FOUR_S_AGO, _SPEED)])
_RELATIVE = Constant([[0], [1], [0], [0], [0]])
_FINE = Constant([[1], [10], [1], [1], [0]])
_SHORTEST = Constant([[0.3], [0.05], [1.0], [1.0], [1.0]])
# Picks and scales from: 1, and then each of the five's asinh x, asinh y, log length and length.
_FEATURES = Constant(
    np.eye(21)[[0, 1, 6, 11, 2, 7, 12, 20, 3, 8, 4, 9]]
    * np.array([1, 1, 1, 1, 0.5, 0.5, 1, 1, 0.5, 0.5, 0.5, 0.5])[:, None]
)


class Nearby(NamedTuple):
    """The nearest pedestrians and the nearest other actors, in each of n local frames.

    Attributes:
        vectors: (n, [x, y], 6 x 2 kinds, NEIGHBOURS) their positions, and then the vectors of the
            `actor_table`; 0 where there is nobody.
        present: (n, 1, 2 kinds, NEIGHBOURS) 1 or 0.
    """

    vectors: Tensor
    present: Tensor

    def perturbed(self, errors: Tensor) -> "Nearby":
        """With errors (n, [x, y], 4, 2 kinds, NEIGHBOURS) in the positions, speeds and trails."""
        boxes_too = functional.pad((errors * self.present[:, None]).flatten(2, 3), (0, 0, 0, 4))
        return self._replace(vectors=self.vectors + boxes_too)

    def ways(self) -> tuple[Tensor, ...]:
        """Their positions, and which way they run: each (n, [x, y], 2 kinds, NEIGHBOURS)."""
        return tuple((_WAYS.beside(self.vectors) @ self.vectors).split(2, dim=2))


def nearby(
    xy_m: Tensor, to_local: Tensor, own: Tensor, rows: Tensor, actor_xy_m: Tensor, table: Tensor
) -> Nearby:
    """The nearest of the actors in `rows` (n or 1, m), where -1 is padding, except `own`."""
    rows = functional.pad(rows, (0, NEIGHBOURS), value=-1)
    known, shape = rows.clamp(min=0).flatten(), (-1, 1, rows.shape[1])
    theirs_m = actor_xy_m.index_select(0, known).view(*rows.shape, 2).transpose(1, 2)
    offset_m = (theirs_m - xy_m[..., None]).float()
    # Pedestrians and traffic are ranked apart: each gets ranges in which the other is out of reach.
    is_pedestrian = table[:, IS_PEDESTRIAN].index_select(0, known).view(shape).float()
    barred = (is_pedestrian - _KINDS.beside(table)).abs() + (rows < 0).view(shape)
    range_m2 = squares(offset_m) + _FAR_M2 * (rows == own[:, None]).view(shape).float()
    nearest_m2, picks = (range_m2 + _FAR_M2 * barred).topk(NEIGHBOURS, largest=False)

    # Rotate all that was picked into the local frames, in one product.
    picks, present = picks.view(-1, 1, 2 * NEIGHBOURS), (nearest_m2 < _REACH_M**2).float()
    chosen = known.view(shape).expand_as(range_m2).gather(2, picks).flatten()
    others = table.index_select(0, chosen)[:, 1:].float().view(-1, 2 * NEIGHBOURS, 5, 2)
    vectors = [
        offset_m.gather(2, torch.cat([picks, picks], dim=1)),
        others.permute(0, 3, 2, 1).reshape(-1, 2, 10 * NEIGHBOURS),
    ]
    local = (to_local @ torch.cat(vectors, dim=2)).view(-1, 12, 2 * NEIGHBOURS)
    local = local * present.view(-1, 1, 2 * NEIGHBOURS)
    return Nearby(local.view(-1, 2, 12, NEIGHBOURS), present[:, None])


def actor_channels(layout: Tensor, near: Nearby) -> Tensor:
    """For pedestrians and for traffic: presence, velocity along x and y, and the recent trail."""
    shares = node_shares(layout, (_POINTS.beside(layout) @ near.vectors).flatten(2))
    motion = torch.tanh(near.vectors[:, :, 2:4] / _USUAL_MPS.beside(layout))
    bodies, trails = torch.cat([near.present, motion], dim=1).split(1, 2), near.present.split(1, 2)
    values, planes = (bodies[0], trails[0], bodies[1], trails[1]), []
    groups = shares.split([NEIGHBOURS * len(points) for _, points in _MARKS], dim=3)
    for (_, points), value, some in zip(_MARKS, values, groups, strict=True):
        columns, rows = some.split(1, dim=1)
        rows = rows * torch.cat([value] * len(points), dim=3)
        planes.append(rows.view(-1, 1, value.shape[1] * NODES, rows.shape[3]) @ columns.mT)
    stacked = torch.cat(planes, dim=2).view(-1, ACTOR_CHANNELS, NODES * NODES)
    return (stacked * _WEIGHTS.beside(layout)).clamp_(-2, 2)


def neighbour_features(velocity_mps: Tensor, near: Nearby) -> Tensor:
    """Nearby pedestrians as numbers, which show a companion far more exactly than pixels do."""
    own_mps = velocity_mps.view(-1, 2, 1, 1) * _RELATIVE.beside(velocity_mps)
    vectors, present = _COMPANIONS.beside(own_mps) @ near.vectors - own_mps, near.present[:, :, :1]
    lengths = squares(vectors).sqrt()
    parts = [
        torch.asinh(vectors * _FINE.beside(vectors)),
        torch.log(lengths + _SHORTEST.beside(vectors)),
        lengths.clamp(max=5),
    ]
    every = torch.cat(parts, dim=1).view(-1, 1, 20, NEIGHBOURS)
    features = _FEATURES.beside(every) @ torch.cat([present, every * present], dim=2)
    offset_m, parting_mps, _ = vectors.split([1, 1, 3], dim=2)
    speed_mps = velocity_mps[:, :1, None, None] * present
    approach = _nearest_approach(offset_m, parting_mps) * present
    return torch.cat([features[:, 0], approach[:, :, 0], speed_mps[:, 0]], dim=1).mT


def _nearest_approach(offset_m: Tensor, parting_mps: Tensor) -> Tensor:
    """How soon and how near two would pass if both walked on, which is what people steer by."""
    x, y = (offset_m * parting_mps).split(1, dim=1)
    nearest_s = ((x + y) / (-0.05 - squares(parting_mps))).clamp(0.0, _FORESIGHT_S)
    miss_m = offset_m + nearest_s * parting_mps
    soon = torch.exp(nearest_s / -2.5)
    return torch.cat([soon, torch.tanh(2 * miss_m), 2 * soon * torch.exp(-squares(miss_m))], dim=1)
