"""What each of Autoware's modules gets, beside what the stock rule would give it."""

import numpy as np
import pytest
import shapely

from drfnet_ros import SemanticMap, Shape, load_map
from drfnet_ros.evaluation.crosswalk_rule import rule_paths
from drfnet_ros.evaluation.path_metrics import warns_of_entry
from drfnet_ros.forecast.crossings import rectangle
from drfnet_ros.forecast.fields import gaussian_field
from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.planner_paths import PATH_TIMES_S, planner_paths
from drfnet_ros.forecast.surfaces import ground_around
from drfnet_ros.model.config import HORIZONS_S
from support import box, people, street, walk


def everyones_paths(predictor, semantic_map, *motion, **options):
    predictor.set_map(semantic_map)
    forecast = walk(predictor, *motion, **options)
    return forecast, planner_paths(forecast, np.arange(len(forecast.ids)))


def test_the_straight_path_is_first_and_no_path_doubles_back(predictor):
    rng = np.random.default_rng(0)
    starts_m, velocities_mps = rng.uniform(-10, 12, (80, 2)), rng.normal(0, 0.7, (80, 2))
    _, found = everyones_paths(predictor, street(), starts_m, velocities_mps)
    for (xy_m, confidence), start_m, mps in zip(found, starts_m, velocities_mps, strict=True):
        assert confidence.sum() == pytest.approx(1)
        assert (np.diff(confidence) <= 0).all()
        assert np.abs(xy_m[:, 0] - start_m).max() < 1e-6
        assert np.abs(xy_m[0] - start_m - PATH_TIMES_S[:, None] * mps).max() < 0.1
        for moves in np.diff(xy_m @ (1, 1j)):
            moves = moves[np.abs(moves) > 1e-6]
            assert (moves[1:] * moves[:-1].conj()).real.min(initial=1) > 0


def test_the_crosswalk_module_gets_every_crossing_that_the_rule_gives(predictor):
    rng = np.random.default_rng(1)
    starts_m = rng.uniform((-9, -5), (9, 13), (150, 2))
    velocities_mps = rng.normal(0, 0.7, (150, 2)) * (rng.random((150, 1)) < 0.7)
    forecast, found = everyones_paths(predictor, street(), starts_m, velocities_mps)
    ground, reached = ground_around(street(), np.zeros(2)), 0
    for row, paths in enumerate(found):
        if 0 < starts_m[row, 1] < 8 and abs(starts_m[row, 0]) > 4:
            continue  # here the rule walks to one end and turns back; Autoware itself gives none
        theirs_m = rule_paths(forecast.snapshot, row, ground, PATH_TIMES_S)
        for lane in (shapely.box(-4, 1.5, 4, 2.5), shapely.box(-4, 5.5, 4, 6.5)):
            if shapely.intersects(shapely.linestrings(theirs_m), lane).any():
                reached += 1
                assert shapely.intersects(shapely.linestrings(paths.xy_m), lane).any(), row
    assert reached > 70


@pytest.mark.parametrize(("light", "crosses"), [("green", True), ("unknown", True), ("red", False)])
@pytest.mark.parametrize(("road_m", "half_width_m"), [(8, 2), (3.5, 3), (22, 2)])
def test_someone_who_waits_gets_a_full_crossing_unless_it_is_red(
    predictor, light, crosses, road_m, half_width_m
):
    crosswalk = box("crosswalk", -half_width_m, 0, half_width_m, road_m, "light")
    predictor.set_map(SemanticMap([box("road", -70, 0, 70, road_m), crosswalk]))
    for time_s in np.arange(40) / 10:
        # The tracker's speed is not quite 0, and points away from the road.
        predictor.observe(people(time_s, [(0.5, -1)], velocity_mps=[(0, -0.2)]))
        predictor.observe_lights(time_s, {"light": light})
    (paths,) = planner_paths(predictor.predict(), [0])
    assert (paths.xy_m[:, -1, 1].max() > road_m + 0.5) == crosses or road_m < 4
    assert not crosses or paths.xy_m[:, -1, 1].max() > road_m


@pytest.mark.parametrize("name", ["core_intersection", "core_test_map", "kashiwanoha"])
def test_everyone_who_waits_at_a_crosswalk_of_an_autoware_map_reaches_mid_road(
    predictor, data, name
):
    semantic_map = load_map(data / "native" / "autoware_maps" / f"{name}.osm")
    crosswalks = [rectangle(s) for s in semantic_map.shapes if s.layer == "crosswalk"]
    ends_m = np.reshape(crosswalks, (-1, 2, 2, 2)).mean(axis=2)
    outwards_m = (ends_m - ends_m[:, ::-1]).reshape(-1, 2)
    starts_m = ends_m.reshape(-1, 2) + outwards_m / np.hypot(*outwards_m.T)[:, None]
    _, found = everyones_paths(predictor, semantic_map, starts_m, 0 * starts_m)
    assert found
    for paths, middle_m in zip(found, ends_m.mean(axis=1).repeat(2, axis=0), strict=True):
        assert np.linalg.norm(paths.xy_m - middle_m, axis=2).min() < 1


@pytest.mark.parametrize(
    ("x_m", "chance", "heeded"),
    [(30, 0.5, True), (30, 0.25, False), (0, 0.25, True), (0, 0.03, False)],
)
def test_a_likely_step_into_the_road_ties_for_the_top(predictor, x_m, chance, heeded):
    forecast, _ = everyones_paths(predictor, street(), (x_m, -1), (0, 0))
    offset_m = HORIZONS_S[None, :, None, None] * np.array([(0, 0), (0, 1.2)])
    weight, sigma_m = np.array([1 - chance, chance]), 0.02 * HORIZONS_S[:, None]
    field = gaussian_field(forecast.xy_m, weight, offset_m, sigma_m, np.ones(1))
    (paths,) = planner_paths(Forecast(forecast.snapshot, [(np.arange(1), field)]), [0])
    assert warns_of_entry(paths, ground_around(street(), forecast.xy_m[0])) == heeded
    assert not paths.xy_m[0].std(axis=0).any()
    assert paths.xy_m[:, -1, 1].max() > 8


def test_a_stroll_along_the_sidewalk_warns_of_nothing(predictor):
    forecast, (paths,) = everyones_paths(predictor, street(), (12, -2), (1.3, 0))
    assert not warns_of_entry(paths, ground_around(street(), forecast.xy_m[0]))


def test_no_path_crosses_a_fence_along_the_kerb(predictor):
    fence = Shape("obstacle", (np.array([(-30, -0.3), (30, -0.3)]),), False)
    starts_m = np.c_[np.linspace(-12, 12, 25), np.linspace(-0.35, -3, 25)]
    fenced = SemanticMap([*street().shapes, fence])
    _, found = everyones_paths(predictor, fenced, starts_m, np.tile((0, 1.2), (25, 1)))
    assert max(paths.xy_m[..., 1].max() for paths in found) < -0.3
