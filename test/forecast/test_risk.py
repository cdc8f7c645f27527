from dataclasses import replace

import numpy as np
import pytest
import shapely

from drfnet_ros import DrfnetError, Predictor, SemanticMap
from drfnet_ros.forecast.fields import MAX_SIDE
from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.kernels.contact import exact_chances
from drfnet_ros.forecast.mixtures import Mixtures, mixtures_of
from drfnet_ros.messages import wire
from drfnet_ros.messages.mixtures import decode_mixtures, mixtures_message
from support import box, mean_position, walk

TIMES_S = np.arange(1, 16) * 0.2
CART_M = np.array([(0.8, 0.3), (-0.4, 0.3), (-0.4, -0.3), (0.8, -0.3)])


def walkers(xy_m, velocity_mps=(0, 0), sigma_m=0.2, growth_mps=0.0, existence=1.0):
    """One Gaussian each, which moves and widens steadily."""
    xy_m = np.reshape(xy_m, (-1, 2)).astype(float)
    components = np.zeros((len(xy_m), 2, 4, 1), np.float32)
    components[:, :, 0], components[:, :, 3, 0] = 1, (sigma_m, sigma_m + 10 * growth_mps)
    components[:, 1, 1:3, 0] = 10 * np.array(velocity_mps)
    ids, each = tuple(map(str, range(len(xy_m)))), np.ones(len(xy_m))
    return Mixtures(0.0, ids, xy_m, existence * each, 0.3 * each, np.array([0.0, 10]), components)


def straight(velocities_mps, start_m=(0, 0)):
    return start_m + np.reshape(velocities_mps, (-1, 1, 2)) * TIMES_S[:, None]


@pytest.fixture(scope="module")
def predictor():
    return Predictor(device="cpu", threads=1)


@pytest.mark.parametrize("sigma_m", np.geomspace(0.01, 8, 12))
def test_a_step_matches_the_exact_mass_in_the_disc(sigma_m):
    one = walkers((0, 0), sigma_m=sigma_m)
    points_m = np.linspace(0, 0.6 + 4 * sigma_m, 150)[:, None] * (0.6, 0.8)
    exact = exact_chances(one.components[0, 0], points_m, 0.6)
    stated = one.risk(points_m[:, None], [1.0]).by_step[:, 0]
    assert np.abs(stated - exact).max() < min(0.03, 0.15 * exact.max())


@pytest.mark.parametrize("growth_mps", [0.03, 0.1, 0.3, 0.6])
def test_overall_matches_sampled_futures(growth_mps):
    rng = np.random.default_rng(0)
    one = walkers((2, -2), (0, 1), 0.05, growth_mps)
    xy_m = straight(rng.uniform((0.3, -0.6), (1.3, 0.6), (100, 2)))
    spread_m = rng.normal(size=(2000, 1, 2)) * (0.05 + growth_mps * TIMES_S[:, None])
    gaps_m = np.linalg.norm(xy_m[:, None] - straight((0, 1), (2, -2)) - spread_m, axis=-1)
    risk = one.risk(xy_m, TIMES_S)
    excess = risk.overall - (gaps_m < 0.6).any(axis=2).mean(axis=1)
    # These futures are straight lines. Real people wander, and so touch more often.
    assert -0.1 < excess.min() <= excess.max() < 0.2
    assert (risk.overall >= risk.by_step.max(axis=1)).all()


def test_overall_does_not_grow_with_the_number_of_steps():
    one = walkers((2, -2), (0, 1), 0.05, 0.3)
    times_s = [np.linspace(0, 4, steps) for steps in (20, 400)]
    few, many = (one.risk(t[None, :, None] * (1, 0), t).overall[0] for t in times_s)
    assert few == pytest.approx(many, abs=0.02)


def test_people_combine_independently_and_count_by_their_existence():
    both = walkers([(0, 0), (0, 0)], sigma_m=0.01, existence=0.5)
    risk = both.risk(straight((0, 0)), TIMES_S)
    assert np.append(risk.by_step, risk.overall) == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(("sigma_m", "tolerance"), [(0.02, 0.06), (0.3, 0.12), (1.5, 0.02)])
@pytest.mark.parametrize("corners_m", [CART_M, CART_M[::-1], np.vstack([CART_M, CART_M[:1]])])
def test_a_footprint_turns_with_its_yaw(corners_m, sigma_m, tolerance):
    rng = np.random.default_rng(1)
    xy_m, yaw_rad = rng.uniform(-1.5, 1.5, (70, 1, 2)), rng.uniform(-4, 4, (70, 1))
    away = (rng.normal(0, sigma_m, (2000, 2)) - xy_m) @ (1, 1j) * np.exp(-1j * yaw_rad)
    touched = shapely.contains_xy(shapely.Polygon(CART_M).buffer(0.3), away.real, away.imag)
    one = walkers((0, 0), sigma_m=sigma_m)
    risk = one.risk(xy_m, [1.0], footprint_m=corners_m, yaw_rad=yaw_rad)
    assert np.abs(risk.overall - touched.mean(axis=1)).max() < tolerance


def test_large_coordinates_lose_nothing():
    far_m, xy_m = np.array([5e5, 4e6]), straight([(1, 0), (1, 0.2)])
    here, there = (walkers(o + np.array([2, 0.5])).risk(xy_m + o, TIMES_S) for o in (0, far_m))
    assert there.by_step == pytest.approx(here.by_step, abs=1e-4)


def test_nobody_and_no_trajectories_give_empty_risks():
    assert not walkers([]).risk(straight((1, 0)), TIMES_S).overall.any()
    assert walkers((0, 0)).risk(straight([]), TIMES_S).by_step.shape == (0, 15)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"xy_m": straight((np.nan, 0))}, "xy_m must be finite"),
        ({"xy_m": straight((1, 0))[0]}, "trajectories, steps, 2"),
        ({"xy_m": "north"}, "must hold numbers"),
        ({"times_s": TIMES_S + 1.7e9}, "after the stamp"),
        ({"times_s": TIMES_S - 1}, "after the stamp"),
        ({"times_s": TIMES_S[::-1]}, "order"),
        ({"radius_m": -1}, "radius_m"),
        ({"footprint_m": CART_M}, "go together"),
        ({"footprint_m": CART_M[:2], "yaw_rad": 0}, "corners"),
        ({"footprint_m": CART_M, "yaw_rad": np.zeros(4)}, "yaw_rad has shape"),
    ],
)
def test_bad_arguments_are_named(change, words):
    with pytest.raises(DrfnetError, match=words):
        walkers((0, 0)).risk(**{"xy_m": straight((1, 0)), "times_s": TIMES_S} | change)


@pytest.mark.parametrize("walls", [[], [box("obstacle", 3, -20, 3.5, 20)]])
def test_mixtures_agree_with_the_grids(predictor, walls):
    predictor.set_map(SemanticMap(walls))
    # Someone stands in the middle of a cell, since a grid rounds a sharp forecast to that.
    forecast = walk(predictor, [(0, 0), (-3.25, 4.25)], [(1.3, 0), (0, 0)])
    predictor.set_map(None)
    mixtures = mixtures_of(forecast)
    for index, name in enumerate(forecast.ids):
        for step in (4, 9, 14, 24):
            weight, *means_m, sigma_m = mixtures.at(forecast.horizons_s[[step]])[index, 0]
            mean_m = forecast.xy_m[index] + np.array(means_m) @ weight
            expected_m = mean_position(forecast.position(name), step)
            assert mean_m == pytest.approx(expected_m, abs=0.1 + 0.25 * float(weight @ sigma_m))


def test_the_risk_follows_a_walker_in_time(predictor):
    mixtures = mixtures_of(walk(predictor, (0, 0), (1.3, 0)))
    at_m = np.array([(0, 0), (1.3, 0), (1.3, 1.5)])[:, None].repeat(2, axis=1)
    by_step = mixtures.risk(at_m, [0.0, 1.0]).by_step
    assert by_step == pytest.approx(np.array([(1, 0), (0, 1), (0, 0)]), abs=0.1)


def test_another_process_gets_the_same_risk_from_the_message(predictor):
    mixtures = mixtures_of(walk(predictor, [(2, -2), (3, 1)], [(0, 1), (0, 0)]))
    xy_m = straight([(1, 0), (1, 0.3)])

    def sent(mixtures):
        raw = wire.encode(mixtures_message(mixtures, wire.header(0, "map")))
        return wire.decode(raw, wire.PEDESTRIAN_MIXTURES)

    received = decode_mixtures(sent(mixtures))
    assert received.ids == mixtures.ids
    assert received.risk(xy_m, TIMES_S).by_step == pytest.approx(
        mixtures.risk(xy_m, TIMES_S).by_step, abs=1e-4
    )
    assert not decode_mixtures(sent(mixtures.only(np.zeros(2, bool)))).ids
    for fault in ({"radius_m": np.ones(3)}, {"components": mixtures.components * np.nan}):
        with pytest.raises(DrfnetError, match="corrupt"):
            decode_mixtures(sent(replace(mixtures, **fault)))


def test_the_papers_grids_and_the_fallback_give_risks_too(predictor):
    snapshot = walk(predictor, (0.1, 0.1), (1.3, 0)).snapshot
    fallback = predictor.fall_back(snapshot, "no network")
    assert fallback.risk([[(1.4, 0.1)], [(1.4, 3)]], [1.0]).overall == pytest.approx(
        [1, 0], abs=0.2
    )

    # A quarter of the mass lies 3 m along x, and the rest 2 m along y.
    ((indices, field),) = fallback.fields
    masses = np.zeros((1, 50, MAX_SIDE, MAX_SIDE), np.float32)
    middle = MAX_SIDE // 2
    masses[..., middle, middle + 6], masses[..., middle + 4, middle] = 0.25, 0.75
    grids = field._replace(prior=field.prior[..., :0], factor=masses.reshape(1, 50, -1))
    at_m = np.array([(3, 0), (0, 2), (0, 0)])[:, None] + 0.5 * field.cell[0] + 0.25
    risk = Forecast(snapshot, [(indices, grids)]).risk(at_m, [1.0])
    assert risk.overall == pytest.approx([0.25, 0.75, 0], abs=0.03)
