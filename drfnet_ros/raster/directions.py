"""Which way the kerbs, the walls and the traffic run, as numbers in a pedestrian's own frame.

People keep parallel to these to within a few degrees, which is finer than a raster shows.
An axis has no front, so it is averaged as the cosine and sine of a multiple of its angle.
"""

import torch
from torch import Tensor

_WINDOWS = ((0.0, 1.5), (3.0, 2.5), (7.0, 4.0))  # seconds ahead, and radius in metres
_FLOW_REACH_M = 10.0
EDGE_FEATURES = 6 * len(_WINDOWS)
FLOW_FEATURES = 5


def edge_directions(distance_m: Tensor, x_m: Tensor, y_m: Tensor, speed_mps: Tensor) -> Tensor:
    """The slopes of signed distances (n, layers, y, x), here and further along a straight path."""
    inner_x, inner_y = distance_m[:, :, 1:-1], distance_m[..., 1:-1]
    along = (inner_x[..., 2:] - inner_x[..., :-2]) / (x_m[:, 2:] - x_m[:, :-2])[:, None, None]
    across = (inner_y[:, :, 2:] - inner_y[:, :, :-2]) / (y_m[:, 2:] - y_m[:, :-2])[:, None, :, None]
    windows = []
    for ahead_s, radius_m in _WINDOWS:
        offsets_m = x_m[:, 1:-1] - ahead_s * speed_mps[:, None], y_m[:, 1:-1]
        columns, rows = (
            (m * m * (-0.5 / radius_m**2)).clamp(min=-30).softmax(1) for m in offsets_m
        )
        windows.append((rows[:, :, None] * columns[:, None]).flatten(1))
    weights = torch.stack(windows, dim=2)
    x, y, xx, yy, xy = (
        plane.flatten(2) @ weights
        for plane in (along, across, along * along, across * across, along * across)
    )
    cos, sin = (xx - yy) / (xx + yy + 0.05), 2 * xy / (xx + yy + 0.05)
    return torch.cat([x, y, xx + yy, cos, sin, torch.asinh(sin / 0.1) / 2], dim=2).flatten(1)


def flow_directions(xy_m: Tensor, ways: Tensor) -> Tensor:
    """The mean axis, and mean pair of axes, of vectors (n, kinds, actors, 2) at some positions."""
    length = ways.norm(dim=-1)
    weight = length.clamp(max=1) * torch.exp(-xy_m.norm(dim=-1) / _FLOW_REACH_M)
    x, y = ways[..., 0] / (length + 1e-6), ways[..., 1] / (length + 1e-6)
    cos, sin, total = x * x - y * y, 2 * x * y, weight.sum(dim=2, keepdim=True)
    multiples = torch.stack([cos, sin, cos * cos - sin * sin, 2 * cos * sin], dim=2)
    mean = (multiples * weight[:, :, None]).sum(dim=3) / (total + 0.1)
    fine = torch.asinh(mean[..., 3:] / 0.2) / 2
    return torch.cat([mean[..., :3], fine, torch.log(1 + total)], dim=2).flatten(1)
