"""Which way kerbs, walls, traffic and earlier walkers run, in a pedestrian's own frame.

People keep parallel to these to within a few degrees, which is finer than a raster shows.
An axis has no front, so it is averaged as the cosine and sine of a multiple of its angle.
"""

import torch
from torch import Tensor

from drfnet_ros.scene.motion import PRECEDENT_AHEAD_S

_WINDOWS = ((0.0, 1.5), (3.0, 2.5), (7.0, 4.0))  # seconds ahead, and radius in metres
_FLOW_REACH_M = 10.0
EDGE_FEATURES = 6 * len(_WINDOWS)
FLOW_FEATURES = 5
_LEADING_MPS = 0.3  # the heading of someone slower says too little
_LIKENESS = ((1.0, 0.25), (2.5, 0.45))  # of a precedent: within so many metres, and radians
LEAD_FEATURES = len(_LIKENESS) * (1 + 4 * len(PRECEDENT_AHEAD_S))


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


def lead_directions(precedents: Tensor, to_local: Tensor, speed_mps: Tensor) -> Tensor:
    """How many passed here the same way, and the mean and spread of how they left a steady walk."""
    count = precedents.shape[0]
    local = (precedents.view(count, -1, 2) @ to_local.transpose(1, 2)).view_as(precedents)
    x_m, y_m, vx, vy, *ways_m = local.transpose(1, 2).unbind(1)
    pace_mps = torch.sqrt(vx * vx + vy * vy + 1e-6)
    apart_m2, turned = x_m * x_m + y_m * y_m, 1 - vx / pace_mps
    likeness = [apart_m2 / (2 * m**2) + turned / rad**2 for m, rad in _LIKENESS]
    known = (pace_mps > 0.01) & (speed_mps[:, None] > _LEADING_MPS)
    weight = torch.exp(-torch.stack(likeness, dim=1).clamp(max=30)) * known[:, None]
    strays = []
    for ahead_s, along_m, across_m in zip(
        PRECEDENT_AHEAD_S, ways_m[::2], ways_m[1::2], strict=True
    ):
        strays += [along_m / (ahead_s * pace_mps) - 1, across_m / (ahead_s * pace_mps)]
    stray, total = torch.stack(strays, dim=2).clamp(-3, 3), weight.sum(dim=2, keepdim=True)
    mean, square = (weight @ power / (total + 1e-6) for power in (stray, stray * stray))
    spread = torch.log((square - mean * mean).clamp(min=0) + 1e-3) / 4
    moments = torch.cat([torch.asinh(mean / 0.1) / 2, spread], dim=2) * (total / (total + 0.5))
    return torch.cat([torch.log(1 + total) / 2, moments], dim=2).flatten(1)
