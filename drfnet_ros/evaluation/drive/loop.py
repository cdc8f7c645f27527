"""Drives one trip with each method and weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drfnet_ros.evaluation.drive import planner
from drfnet_ros.evaluation.drive.kalman import Tuning
from drfnet_ros.evaluation.drive.methods import BLIND, METHODS, RISK, Robots
from drfnet_ros.evaluation.drive.planner import NEAR_M, REPLAN_TICKS, STEP_TICKS, TICK_S, TIMES_S
from drfnet_ros.evaluation.drive.tracker import LATE_S, Tracker
from drfnet_ros.evaluation.drive.trips import LEAD_TICKS, LIMIT_TICKS, Trip
from drfnet_ros.evaluation.drive.world import World
from drfnet_ros.evaluation.reliability import BINS, binned
from drfnet_ros.forecast.predictor import Predictor
from drfnet_ros.scene.complex_plane import as_complex

WEIGHTS = (0.7, 1.3, 2.0, 3.0, 4.5, 7.0, 11.0, 30.0)


class Setting(NamedTuple):
    method: str
    weight: float


SETTINGS = (Setting(BLIND, 0), *(Setting(m, w) for m in METHODS if m != BLIND for w in WEIGHTS))


@dataclass(frozen=True)
class Drive:
    """How one robot fared.

    Attributes:
        seconds: To the goal. One that did not arrive is charged the rest at top speed.
        arrived: Whether it did within the time limit.
        near_passes: How many people came within `NEAR_M` of it.
        route_m: (ticks, 2) where it went.
    """

    seconds: float
    arrived: bool
    near_passes: int
    route_m: np.ndarray


def new_calibration() -> np.ndarray:
    """Sums ([by step, overall], [count, stated chance, contacts], bins of stated chance)."""
    return np.zeros((2, 3, BINS))


def drive_trip(
    trip: Trip, predictor: Predictor, calibration: np.ndarray | None = None
) -> list[Drive]:
    """One drive for each of `SETTINGS`. A replayed crowd is forecast once for them all."""
    tracker = Tracker(trip)
    groups = [(setting,) for setting in SETTINGS] if trip.reacts else [SETTINGS]
    return [
        drive
        for group in groups
        for drive in drive_together(World(trip, tracker, predictor, Tuning()), group, calibration)
    ]


def drive_together(
    world: World, settings: Sequence[Setting], calibration: np.ndarray | None = None
) -> list[Drive]:
    """Robots that share a world do not see one another."""
    goal_m, count = world.trip.goal_m, len(settings)
    methods, weights = map(np.array, zip(*settings, strict=True))
    routes_m = np.tile(world.trip.start_m, (count, LIMIT_TICKS + REPLAN_TICKS + 1, 1))
    velocity_mps, targets_mps = np.zeros((2, count, 2))
    driving, tick = np.ones(count, bool), 0
    while driving.any() and tick < LIMIT_TICKS:
        xy_m = routes_m[:, tick]
        for method in dict.fromkeys(methods[driving]):
            rows = driving & (methods == method)
            options_mps = planner.target_velocities(xy_m[rows], goal_m)
            now = xy_m[rows, None], velocity_mps[rows, None]
            paths_m, _ = planner.roll_out(*now, options_mps, TIMES_S)
            hazard = METHODS[method](world, Robots(xy_m[rows], velocity_mps[rows], paths_m))
            gaps_m = world.trip.walls.gap_m(paths_m)
            best = planner.best_candidates(paths_m, goal_m, hazard, gaps_m, weights[rows])
            targets_mps[rows] = options_mps[np.arange(len(best)), best]
            if method == RISK and calibration is not None and not world.trip.reacts:
                calibration += _checked_risks(world, paths_m[len(paths_m) // 2])
        ticks_s = np.arange(1, REPLAN_TICKS + 1) * TICK_S
        moves_m, moves_mps = planner.roll_out(xy_m, velocity_mps, targets_mps, ticks_s)
        for step in range(REPLAN_TICKS):
            world.advance(moves_m[0, step], moves_mps[0, step])
        routes_m[:, tick + 1 : tick + 1 + REPLAN_TICKS], velocity_mps = moves_m, moves_mps[:, -1]
        driving &= (np.linalg.norm(moves_m - goal_m, axis=2) > planner.GOAL_M).all(axis=1)
        tick += REPLAN_TICKS
    return [_judged(route_m[: tick + 1], world) for route_m in routes_m]


def _judged(route_m: np.ndarray, world: World) -> Drive:
    to_go_m = np.linalg.norm(route_m - world.trip.goal_m, axis=1)
    there = np.flatnonzero(to_go_m <= planner.GOAL_M)
    last = there[0] if len(there) else len(route_m) - 1
    route_m = route_m[: last + 1]
    people_m = world.people_m[LEAD_TICKS : LEAD_TICKS + len(route_m)]
    near = np.linalg.norm(people_m - route_m[:, None], axis=2) < NEAR_M
    seconds = last * TICK_S + to_go_m[last] / planner.TOP_SPEED_MPS
    return Drive(float(seconds), bool(len(there)), int(near.any(axis=0).sum()), route_m)


def _checked_risks(world: World, paths_m: np.ndarray) -> np.ndarray:
    """One robot's candidates' stated chances against what the crowd then did."""
    risk = world.mixtures().risk(paths_m, LATE_S + TIMES_S, planner.RADIUS_M)
    people_m = world.people_m[world.tick + STEP_TICKS :: STEP_TICKS][: len(TIMES_S)]
    gaps = as_complex(paths_m)[..., None] - as_complex(people_m)
    touched = (np.abs(gaps) < NEAR_M).any(axis=2)
    return np.array([binned(risk.by_step, touched), binned(risk.overall, touched.any(axis=1))])
