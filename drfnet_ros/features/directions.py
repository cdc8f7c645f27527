"""Which way kerbs, walls and traffic run, in a pedestrian's own frame.

People keep parallel to these to within a few degrees, which is finer than a raster shows.
An axis has no front, so it is averaged as the cosine and sine of a multiple of its angle.
"""

import numpy as np
import torch
from torch import Tensor

from drfnet_ros.features.constant import Constant
from drfnet_ros.features.layout import NODES
from drfnet_ros.features.nodes import NODE_XY_M, squares

_WINDOWS = ((0.0, 1.5), (3.0, 2.5), (7.0, 4.0))  # seconds ahead, and radius in metres
_FLOW_REACH_M = 10.0
EDGE_FEATURES = 6 * len(_WINDOWS)
FLOW_FEATURES = 5


def _inner(shift: int = 0) -> slice:
    """The flattened nodes without the first and last row, so that each has four neighbours."""
    return slice(NODES + 1 + shift, NODES * (NODES - 1) - 1 + shift)


def _window_offsets() -> np.ndarray:
    """The matrix from a layout and a speed to each node's offset from each window, in radii."""
    offsets = np.zeros((4, 2, len(_WINDOWS), NODES, NODES))
    offsets[:3] = NODE_XY_M.reshape(3, 2, 1, NODES, NODES)
    offsets[2, 1, ..., [0, -1]] = 1e3  # a row's end has no slope: put it outside every window
    ahead_s, radius_m = np.transpose(_WINDOWS)[..., None, None]
    offsets[3, 0] = -ahead_s
    return (offsets / radius_m).reshape(4, -1, NODES**2)[..., _inner()].reshape(4, -1)


_STRIDES = 1, NODES
_SPACINGS_M = Constant(
    np.hstack(
        [
            (NODE_XY_M[:, xy, _inner(n)] - NODE_XY_M[:, xy, _inner(-n)])
            for xy, n in enumerate(_STRIDES)
        ]
    )
)
_WINDOW_OFFSETS = Constant(_window_offsets())


def edge_directions(distance_m: Tensor, layout: Tensor, speed_mps: Tensor) -> Tensor:
    """The slopes of signed distances (n, layers, nodes), here and further along a straight path."""
    rises_m = [distance_m[..., _inner(n)] - distance_m[..., _inner(-n)] for n in _STRIDES]
    _, layers, inner = rises_m[0].shape
    runs_m = (layout @ _SPACINGS_M.beside(layout)).view(-1, 2, inner).split(1, dim=1)
    along, across = (rise_m / run_m for rise_m, run_m in zip(rises_m, runs_m, strict=True))
    offsets = torch.cat([layout, speed_mps], dim=1) @ _WINDOW_OFFSETS.beside(layout)
    apart = squares(offsets.view(-1, 2, len(_WINDOWS) * inner)).view(-1, len(_WINDOWS), inner)
    weights = (-0.5 * apart).clamp(min=-30).softmax(dim=2)
    planes = torch.cat([along, across, along * along, across * across, along * across], dim=1)
    x, y, xx, yy, xy = (planes @ weights.mT).split(layers, dim=1)
    steep = xx + yy
    cos, sin = (xx - yy) / (steep + 0.05), 2 * xy / (steep + 0.05)
    return torch.cat([x, y, steep, cos, sin, torch.asinh(sin / 0.1) / 2], dim=2).flatten(1)


def flow_directions(xy_m: Tensor, ways: Tensor) -> Tensor:
    """The mean axis of nearby actors' vectors (n, 2, kinds, actors), modulo 180° and 90°."""
    length = squares(ways).sqrt()
    weight = length.clamp(max=1) * torch.exp(squares(xy_m).sqrt() / -_FLOW_REACH_M)
    x, y = (ways / (length + 1e-6)).split(1, dim=1)
    cos, sin, total = x * x - y * y, 2 * x * y, weight.sum(dim=3)
    multiples = torch.cat([cos, sin, cos * cos - sin * sin, 2 * cos * sin], dim=1)
    plain, fine = ((multiples * weight).sum(dim=3) / (total + 0.1)).split([3, 1], dim=1)
    parts = [plain, torch.asinh(fine / 0.2) / 2, torch.log(1 + total)]
    return torch.cat(parts, dim=1).mT.flatten(1)
