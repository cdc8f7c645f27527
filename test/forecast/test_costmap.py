from dataclasses import replace

import numpy as np
import pytest
from forecast.test_risk import walkers

from drfnet_ros import DrfnetError, Predictor
from drfnet_ros.forecast import costmap
from drfnet_ros.forecast.costmap import TOP_COST, Costmap, fill
from drfnet_ros.forecast.kernels import contact
from drfnet_ros.scene.recording import Robot
from support import walk

SQUARE_M = 0.25 * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])


def robot(xy_m=(0, 0), velocity_mps=(1.2, 0), **more):
    return Robot(xy_m, 0.0, SQUARE_M, velocity_mps=velocity_mps, **more)


@pytest.fixture(scope="module")
def predictor():
    return Predictor(device="cpu", threads=1)


def test_a_crossing_costs_only_if_both_would_be_there_at_once(predictor):
    def cost(start_y_m, **options):
        forecast = walk(predictor, (2.4, start_y_m), (0, 1.3))
        return forecast.costmap(robot(), **options).at((2.4, 0))

    assert cost(-2.6) > 55
    assert cost(-0.3) < 20  # they are there now, but will have gone
    assert cost(-2.6, delay_s=1.8) < 30


def test_a_robot_at_rest_arrives_later_than_one_that_moves():
    leaving = walkers((1.2, -0.9), (0, 1.3), 0.05)
    moving, resting = (
        fill(Costmap.empty(np.zeros(2)), leaving, robot(velocity_mps=v), 1.2, 0).at((1.25, 0))
        for v in ((1.2, 0), (-0.5, 0))
    )
    assert moving > resting + 35


@pytest.mark.parametrize("speed_mps", [0, 0.5, 1.2])
def test_staying_in_a_walkers_lane_costs_more_than_stepping_aside(predictor, speed_mps):
    grid = walk(predictor, (3, 0), (-1.2, 0)).costmap(robot(velocity_mps=(speed_mps, 0)))
    for x_m in (0, 0.5):
        in_lane, edge, aside = grid.at([(x_m, 0), (x_m, 0.6), (x_m, 1.2)])
        assert in_lane > edge > aside and in_lane > aside + 30


def test_a_robot_among_standing_people_has_a_way_out(predictor):
    around = np.arange(6) * np.pi / 3 + np.pi / 6
    people_m = 1.6 * np.c_[np.cos(around), np.sin(around)]
    grid = walk(predictor, people_m, 0 * people_m).costmap(robot(velocity_mps=(0, 0)))
    assert grid.at(people_m).min() > 75 and grid.values.max() <= TOP_COST
    assert grid.at(np.linspace((0, 0), (3, 0))).max() < 70


def test_the_cells_are_fine_and_shared_between_windows_at_any_coordinates(predictor):
    far_m = np.array([512345.67, 4123456.78])
    forecast = walk(predictor, np.add(far_m, (2, 1)), (0, 0))
    grid = forecast.costmap(robot(far_m))
    assert grid.resolution_m == 0.1 and (grid.origin_xy_m % 1 == 0).all()
    rows, columns = np.nonzero(grid.values > 70)
    middle_m = grid.origin_xy_m + 0.1 * np.array([columns.mean(), rows.mean()]) + 0.05
    assert middle_m - far_m == pytest.approx((2, 1), abs=0.1)


def test_someone_on_another_floor_is_left_out(predictor):
    people_m = [(2, 0), (0, 2), (-2, 0)]
    forecast = walk(predictor, people_m, np.zeros((3, 2)), z_m=[20.9, 28.0, np.nan])
    assert (forecast.costmap(robot(z_m=20.0)).at(people_m) > 50).tolist() == [True, False, True]


def test_nobody_gives_zeros(predictor):
    assert not walk(predictor, [], []).costmap(robot()).values.any()


def test_the_kernel_matches_a_plain_reference():
    rng = np.random.default_rng(0)
    people = walkers(rng.uniform(-2, 2, (4, 2)), (0.5, 0.3), 0.1, 0.1, existence=0.8)
    times_s, xy_m, arrival_s = np.arange(20) * 0.2, rng.uniform(-3, 3, (150, 2)), rng.random(150)
    components = people.at(times_s)
    free = np.ones((20, 150))
    for (who, step), _ in np.ndenumerate(components[:, :, 0, 0]):
        free[step] *= 1 - 0.8 * contact.exact_chances(
            components[who, step], xy_m - people.xy_m[who], 0.6
        )
    since_s = times_s[:, None] - arrival_s
    counts = (1 - np.maximum(-since_s, since_s - 2).clip(0, 0.2) / 0.2) * np.exp(-since_s.clip(0))
    table = contact.tabulate(components, people.xy_m, np.full(4, 0.6)).swapaxes(0, 1).copy()
    cells = np.array([*xy_m.T, arrival_s, arrival_s + 2], np.float32, order="C")
    chances = contact.while_present(table, np.full(4, 0.8, np.float32), 0.2, cells, 1.0)
    assert chances == pytest.approx((counts * (1 - free)).max(axis=0), abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((None,), "not a Robot"),
        ((robot(), 0), "top_speed_mps"),
        ((robot(), 1.2, np.nan), "delay_s"),
        ((robot(), 1.2, -1), "delay_s"),
    ],
)
def test_bad_arguments_are_named(predictor, arguments, words):
    with pytest.raises(DrfnetError, match=words):
        costmap.robot_costmap(walk(predictor, (2, 0), (0, 0)), *arguments)


@pytest.mark.parametrize(("walks_mps", "gain"), [(0.0, 1), (1.2, 2.3)])
def test_a_slow_robot_heeds_a_small_chance_of_a_walker_more(predictor, walks_mps, gain):
    """Nav2 would otherwise enter the walker's lane before its costs told it to stop."""
    mixtures = walk(predictor, (2, -4 * walks_mps), (0, walks_mps)).mixtures
    faint = replace(mixtures, existence=np.full(1, 0.05))
    # Without a robot, its top speed changes nothing else.
    slow, fast = (
        fill(Costmap.empty(np.zeros(2)), faint, None, mps, 0).values for mps in (0.5, 1.2)
    )
    assert slow.max() / fast.max() == pytest.approx(gain, rel=0.15)
