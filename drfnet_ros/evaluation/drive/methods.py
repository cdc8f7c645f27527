"""Where a planner's idea of danger comes from. Each method rates every step of every candidate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from drfnet_ros.evaluation.drive.planner import RADIUS_M, TIMES_S, TOP_SPEED_MPS
from drfnet_ros.evaluation.drive.tracker import LATE_S
from drfnet_ros.evaluation.drive.world import World, as_robot
from drfnet_ros.forecast.costmap import TOP_COST, Costmap, fill
from drfnet_ros.forecast.mixtures import Mixtures

BLIND, STANDING, CONSTANT_VELOCITY = "nothing", "people as they stand", "constant velocity"
COSTMAP, RISK = "costmap", "risk"
# A window this wide holds every candidate, and gives the same costs as the node's larger one.
_WINDOW_M = 2 * TOP_SPEED_MPS * TIMES_S[-1] + 1.2
# Costs rise faster than chances. Unscaled, the swept weights would step over the time compared.
_COST_PER_CHANCE = 3 * TOP_COST


class Robots(NamedTuple):
    """Positions and velocities (robots, 2), and the candidates (robots, candidates, steps, 2)."""

    xy_m: np.ndarray
    velocity_mps: np.ndarray
    paths_m: np.ndarray


def _chances(mixtures: Mixtures, robots: Robots) -> np.ndarray:
    paths_m = robots.paths_m.reshape(-1, len(TIMES_S), 2)
    risk = mixtures.risk(paths_m, LATE_S + TIMES_S, RADIUS_M)
    return risk.by_step.reshape(robots.paths_m.shape[:-1])


def _costs(world: World, robots: Robots) -> np.ndarray:
    costs = []
    for xy_m, velocity_mps, paths_m in zip(*robots, strict=True):
        robot = as_robot(xy_m, velocity_mps, world.trip.goal_m)
        window = Costmap.empty(xy_m, _WINDOW_M)
        costs.append(fill(window, world.mixtures(), robot, TOP_SPEED_MPS, LATE_S).at(paths_m))
    return np.array(costs) / _COST_PER_CHANCE


METHODS: dict[str, Callable[[World, Robots], np.ndarray]] = {
    BLIND: lambda _, robots: np.zeros(robots.paths_m.shape[:-1]),
    STANDING: lambda world, robots: _chances(world.kalman().standing(), robots),
    CONSTANT_VELOCITY: lambda world, robots: _chances(world.kalman().moving(), robots),
    COSTMAP: _costs,
    RISK: lambda world, robots: _chances(world.mixtures(), robots),
}
