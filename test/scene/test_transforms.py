import math

import numpy as np
import pytest
from transforms3d import affines, euler

from drfnet_ros import DrfnetError
from drfnet_ros.scene.transforms import TransformError, Transforms


def pose(xyz, angles):
    w, x, y, z = euler.euler2quat(*angles)
    return (*xyz, x, y, z, w), affines.compose(xyz, euler.euler2mat(*angles), np.ones(3))


def test_a_lookup_across_branches_agrees_with_transforms3d():
    tree, rng, matrices = Transforms(), np.random.default_rng(0), {}
    for parent, child in (("earth", "map"), ("earth", "odom"), ("odom", "camera")):
        given, matrices[child] = pose(rng.normal(0, 5, 3), rng.uniform(-3, 3, 3))
        tree.add(parent, child, math.inf, given)
    expected = np.linalg.inv(matrices["map"]) @ matrices["odom"] @ matrices["camera"]
    assert tree.lookup("map", "camera", 3.0) == pytest.approx(expected)


def test_poses_are_interpolated_the_short_way_and_never_extrapolated():
    tree = Transforms()
    tree.add("map", "base", 1.0, pose((0, 0, 0), (0, 0, 3.0))[0])
    tree.add("map", "base", 2.0, pose((4, 0, 0), (0, 0, -3.0))[0])
    assert tree.lookup("map", "base", 1.5) == pytest.approx(pose((2, 0, 0), (0, 0, math.pi))[1])
    with pytest.raises(TransformError, match=r"0\.035 s off"):
        tree.lookup("map", "base", 2.035)


def test_a_restart_keeps_only_static_links():
    tree, still = Transforms(), (0, 0, 0, 0, 0, 0, 1)
    tree.add("map", "base", 30.0, still)
    tree.add("base", "lidar", math.inf, still)
    tree.restart(0.0)
    assert tree.lineage("lidar") == ["lidar", "base"]


def test_a_cycle_and_an_invalid_pose_are_errors():
    tree, still = Transforms(), (0, 0, 0, 0, 0, 0, 1)
    tree.add("a", "b", 0.0, still)
    tree.add("b", "a", 0.0, still)
    with pytest.raises(TransformError, match="no transform joins"):
        tree.lookup("map", "a", 0.0)
    with pytest.raises(DrfnetError, match="not a valid pose"):
        tree.add("map", "a", 0.0, (0,) * 7)
