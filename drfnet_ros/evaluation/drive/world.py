"""The crowd of one trip as it unfolds, and what the robot's software has been told of it."""

import numpy as np

from drfnet_ros.evaluation.drive.kalman import Kalman, Tuning
from drfnet_ros.evaluation.drive.planner import RADIUS_M, TICK_S
from drfnet_ros.evaluation.drive.tracker import LATE_TICKS, Tracker
from drfnet_ros.evaluation.drive.trips import LEAD_TICKS, Trip
from drfnet_ros.forecast.mixtures import Mixtures
from drfnet_ros.forecast.predictor import Predictor
from drfnet_ros.scene.objects import Kind, Objects
from drfnet_ros.scene.recording import Robot

_CORNERS_RAD = np.arange(16) * np.pi / 8
_FOOTPRINT_M = RADIUS_M * np.stack([np.cos(_CORNERS_RAD), np.sin(_CORNERS_RAD)], axis=1)
# People who react foresee their nearest approach to the robot, and sidestep if it is too near.
_ATTENTIVE_SHARE = 0.7
_COMFORT_M, _FORESIGHT_S, _SIDESTEP_MPS2 = 1.0, 2.0, 1.5
_RETURN_PER_S2, _DAMPING_PER_S = 0.4, 1.5


def as_robot(xy_m: np.ndarray, velocity_mps: np.ndarray, goal_m: np.ndarray) -> Robot:
    facing = velocity_mps if velocity_mps.any() else goal_m - xy_m
    return Robot(xy_m, float(np.arctan2(*facing[::-1])), _FOOTPRINT_M, velocity_mps=velocity_mps)


class World:
    """A replayed crowd serves any number of robots at once. One that reacts serves only one.

    The predictor and the filter catch up with the tracker only when they are asked, so a method
    that does not use them does not pay for them.

    Attributes:
        people_m: (ticks, people, 2) where everyone is, up to `tick`, and as recorded after it.
        tick: Now.
    """

    def __init__(self, trip: Trip, tracker: Tracker, predictor: Predictor, tuning: Tuning) -> None:
        self.trip, self.people_m, self.tick = trip, trip.people_m.copy(), LEAD_TICKS
        self._tracker, self._predictor = tracker, predictor
        self._kalman, self._filtered = Kalman(tracker.count, tuning), 0
        self._mixtures: Mixtures | None = None
        self._observed = 0
        people = trip.people_m.shape[1]
        rng = np.random.default_rng([trip.seed, 1])
        self._attentive = rng.random((people, 1)) < _ATTENTIVE_SHARE
        self._aside_m, self._aside_mps = np.zeros((2, people, 2))
        self._robots = [as_robot(trip.start_m, np.zeros(2), trip.goal_m)] * (LEAD_TICKS + 1)

    def advance(self, robot_m: np.ndarray, robot_mps: np.ndarray) -> None:
        """One tick on, by when the robot is here."""
        self.tick += 1
        if self.trip.reacts:
            self._robots.append(as_robot(robot_m.copy(), robot_mps.copy(), self.trip.goal_m))
            self._sidestep(robot_m, robot_mps)

    def kalman(self) -> Kalman:
        for tick in range(self._filtered, self.tick - LATE_TICKS + 1):
            self._kalman.observe(*self._tracker.report(tick, self.people_m[tick]))
            self._filtered += 1
        return self._kalman

    def mixtures(self) -> Mixtures:
        """The predictor's forecast from the newest tracks that have arrived."""
        if not self._observed:
            self._predictor.reset()
            self._predictor.set_map(self.trip.semantic_map)
        for tick in range(self._observed, self.tick - LATE_TICKS + 1):
            tracks, xy_m = self._tracker.report(tick, self.people_m[tick])
            objects = Objects(tick * TICK_S, tracks.tolist(), [Kind.PEDESTRIAN] * len(tracks), xy_m)
            self._predictor.observe(objects, self._robots[tick] if self.trip.reacts else None)
            self._observed, self._mixtures = tick + 1, None
        if self._mixtures is None:
            self._mixtures = self._predictor.predict().by_network(self.trip.recording).mixtures
        return self._mixtures

    def _sidestep(self, robot_m: np.ndarray, robot_mps: np.ndarray) -> None:
        before_m, recorded_m = self.trip.people_m[self.tick - 1 : self.tick + 1]
        away_m = recorded_m + self._aside_m - robot_m
        parting_mps = (recorded_m - before_m) / TICK_S + self._aside_mps - robot_mps
        nearest_s = -(away_m * parting_mps).sum(1) / ((parting_mps**2).sum(1) + 1e-6)
        nearest_s = nearest_s.clip(min=0)[:, None]
        miss_m = away_m + parting_mps * nearest_s
        gap_m = np.linalg.norm(miss_m, axis=1, keepdims=True) + 1e-6
        urge = (1 - gap_m / _COMFORT_M).clip(min=0) * np.exp(-nearest_s / _FORESIGHT_S)
        push = np.nan_to_num(_SIDESTEP_MPS2 * urge * miss_m / gap_m) * self._attentive
        pull = _RETURN_PER_S2 * self._aside_m + _DAMPING_PER_S * self._aside_mps
        self._aside_mps += TICK_S * (push - pull)
        here_m = np.nan_to_num(recorded_m + self._aside_m)
        gaps_m = self.trip.walls.gap_m(np.stack([here_m, here_m + self._aside_mps * 3 * TICK_S]))
        self._aside_mps[gaps_m[1] < np.minimum(gaps_m[0], RADIUS_M)] = 0
        self._aside_m += TICK_S * self._aside_mps
        self.people_m[self.tick] += self._aside_m
