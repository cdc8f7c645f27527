import numpy as np
import pytest

from drfnet_ros import SemanticMap
from drfnet_ros.forecast.paths import PATH_TIMES_S, trace_paths
from drfnet_ros.forecast.surfaces import Surfaces
from support import box, street, walk


def paths_of(predictor, semantic_map, *motion, **options):
    predictor.set_map(semantic_map)
    forecast = walk(predictor, *motion, **options)
    return trace_paths(forecast, {0: Surfaces().around(semantic_map, forecast.xy_m[0])})[0]


def test_paths_are_few_distinct_walkable_and_include_constant_velocity(predictor):
    rng = np.random.default_rng(0)
    for _ in range(15):
        start_m, velocity_mps = rng.uniform(-8, 8, 2), rng.normal(0, 0.8, 2)
        xy_m, confidence = paths_of(predictor, street(), start_m, velocity_mps)
        assert 1 <= len(xy_m) <= 5
        assert confidence.sum() == pytest.approx(1)
        assert (np.diff(confidence) <= 0).all()
        assert np.abs(xy_m[:, 0] - start_m).max() < 1e-6
        assert np.linalg.norm(np.diff(xy_m, axis=1), axis=2).max() / 0.5 < 3.5
        assert (
            np.abs(xy_m - start_m - PATH_TIMES_S[:, None] * velocity_mps).max(axis=(1, 2)).min()
            < 0.1
        )
        gaps_m = np.abs(xy_m - xy_m[:, None]).max(axis=(2, 3)) + np.eye(len(xy_m))
        assert gaps_m.min() > 0.4


def test_someone_waiting_at_a_kerb_gets_a_path_into_the_road(predictor):
    xy_m, _ = paths_of(predictor, street(), (0, -0.6), (0, 1.2), stopped_s=1.5, yaw_rad=[np.pi / 2])
    assert (xy_m[:, 6, 1] > 0).any()
    assert (np.abs(xy_m[:, -1, 1] + 0.6) < 0.5).any()


def test_a_stroll_away_from_the_crosswalk_gets_none(predictor):
    xy_m, _ = paths_of(predictor, street(), (12, -2), (1.3, 0))
    assert (xy_m[:, :7, 1] < 0).all()


@pytest.mark.parametrize("thickness_m", [0.1, 3])
def test_no_path_goes_through_a_wall(predictor, thickness_m):
    wall = SemanticMap([box("obstacle", 5.0, -50, 5.0 + thickness_m, 50)])
    assert paths_of(predictor, wall, (0, 0), (1.3, 0)).xy_m[..., 0].max() < 5.25
