"""The view's directions, in scenes whose angles are known."""

import math

import numpy as np
import pytest
import torch

from drfnet_ros import SemanticMap
from drfnet_ros.features.directions import EDGE_FEATURES, flow_directions
from drfnet_ros.features.earlier_walkers import leads
from drfnet_ros.features.layout import NODES, grid_layout
from drfnet_ros.features.neighbours import Nearby, neighbour_features
from drfnet_ros.features.nodes import node_positions
from support import box, eagerly, moved, walk


@pytest.mark.parametrize("angle_rad", [-0.3, 0.0, 0.1])
def test_a_kerb_shows_its_angle_to_the_walker(predictor, angle_rad):
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    road = SemanticMap([box("road", -60, 1, 60, 12)])
    predictor.set_map(moved(road, [[cos, -sin], [sin, cos]]))
    view = eagerly(predictor, walk(predictor, (0, 0), (1.3, 0)).snapshot).view
    along, across = view.directions[0, :EDGE_FEATURES].view(6, -1)[:2, 1]
    assert math.atan2(-along, across) == pytest.approx(angle_rad, abs=0.03)


def test_opposite_ways_share_an_axis():
    ways = torch.tensor([[[[1.0, 1], [-1, -1], [0, 0]]]]).movedim(3, 1)
    cos, sin, *_ = flow_directions(torch.ones_like(ways), ways)[0].tolist()
    assert (cos, sin) == pytest.approx((0, 0.95), abs=0.02)


def led_by(rows, speed_mps):
    layout = torch.from_numpy(grid_layout(np.float32([speed_mps])))
    return leads(
        torch.tensor([rows]).float(), torch.eye(2)[None], torch.tensor([[speed_mps]]), layout
    )


def test_only_earlier_walkers_that_head_the_same_way_lead():
    turns_left, oncoming = [0, 0, 1, 0, 2, 2, 2, 6], [0, 0, -1, 0, -3, -3, -7, -7]
    one, both, none = (
        led_by(rows, 1.0).directions[0]
        for rows in ([turns_left], [turns_left, oncoming], [[0] * 8])
    )
    torch.testing.assert_close(one, both, rtol=0, atol=0.05)
    assert one[1] < 0 < one[2] < one[4]
    assert not none.any()


@pytest.mark.parametrize(("speed_mps", "ends_m"), [(1.0, [(2, 6)]), (0.0, [(2, 6), (-7, -7)])])
def test_the_view_marks_where_earlier_walkers_ended_up(speed_mps, ends_m):
    """Only someone who stands may go either way."""
    turns_left, oncoming = [0, 0, 1, 0, 2, 2, 2, 6], [0, 0, -1, 0, -3, -3, -7, -7]
    plane = led_by([turns_left, oncoming], speed_mps).channels[0, 1].view(NODES, NODES)
    x_m, y_m = node_positions(torch.from_numpy(grid_layout(np.float32([speed_mps]))))
    near = [torch.hypot(x_m - x, y_m.T - y) < 2.5 for x, y in ends_m]
    assert all(plane[one].sum() > 0.5 for one in near)
    assert plane[~torch.stack(near).any(dim=0)].sum() < 0.01


def test_a_neighbour_on_a_collision_course_stands_out():
    vectors = torch.zeros(1, 2, 12, 12)
    vectors[0, :, 0, :3] = torch.tensor([[4.0, 0.2], [4, 2], [-4, 0.2]]).T
    vectors[0, 0, 2, :3] = -1
    features = neighbour_features(
        torch.tensor([[1.0, 0]]), Nearby(vectors, torch.ones(1, 1, 2, 12))
    )
    head_on, aside, behind = features[0, :3, 15].tolist()
    assert head_on > 0.5 > 0.05 > max(aside, behind)
