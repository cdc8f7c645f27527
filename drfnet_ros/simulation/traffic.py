"""Vehicles and cyclists, which follow lanes and stop for lights, for people and for each other.

Each one reserves the stretch of its lane that it needs to stop in, and no two reservations may
touch. A junction is reserved whole or not at all, so vehicles cannot block each other in it.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import shapely

from drfnet_ros.scene.complex_plane import as_complex
from drfnet_ros.scene.lights import Light
from drfnet_ros.scene.objects import Kind
from drfnet_ros.simulation.layouts import Layout

PARKED_SIZE_M = (4.5, 1.9)
_SPACING_M = 0.5
_BRAKING_MPS2 = 3.0
_APART_M = 3.0  # between reservations; the two ways of a road are a little further apart
_PARALLEL = 0.9  # the cosine above which two lanes run together, and do not cross
_LONGEST_M = 5.5


@dataclass
class Vehicle:
    """A vehicle on a lane, whose points (n, 2) are `_SPACING_M` apart.

    Attributes:
        stop_lines: How far along the lane each crosswalk is, and its index in the layout.
        waiting_points: The indices of the points where its front may wait without blocking a
            junction.
        reserved: The index of the last point that it has reserved.
    """

    name: str
    kind: Kind
    size_m: tuple[float, float]
    lane_m: np.ndarray
    stop_lines: list[tuple[float, int]]
    waiting_points: np.ndarray
    cruise_mps: float
    speed_mps: float
    along_m: float = 0.0
    reserved: int = 0

    @property
    def xy_m(self) -> np.ndarray:
        index, share = divmod(self.along_m / _SPACING_M, 1)
        here, ahead = self.lane_m[int(index) : int(index) + 2]
        return here + share * (ahead - here)

    @property
    def direction(self) -> np.ndarray:
        index = int(self.along_m / _SPACING_M)
        ahead = self.lane_m[min(index + 3, len(self.lane_m) - 1)] - self.lane_m[max(index - 3, 0)]
        return ahead / np.hypot(*ahead)

    @property
    def front_m(self) -> float:
        return self.along_m + self.size_m[0] / 2

    @property
    def reservation_m(self) -> np.ndarray:
        rear = max(int((self.along_m - self.size_m[0] / 2) / _SPACING_M), 0)
        return self.lane_m[rear : self.reserved + 1]

    def reserve(self, others: list["Vehicle"]) -> float:
        """Reserve what it needs to cruise, as far as that is free. Returns how far it may go."""
        stopping_m = self.cruise_mps**2 / (2 * _BRAKING_MPS2) + 2
        points = self.waiting_points
        wanted = points[points[:-1].searchsorted((self.front_m + stopping_m) / _SPACING_M)]
        if wanted > self.reserved:
            taken_m = [other.reservation_m for other in others if other is not self]
            ahead_m = self.lane_m[self.reserved : wanted + 1]
            clashes = _near(ahead_m, np.vstack([np.zeros((0, 2)), *taken_m])).any(axis=1)
            limit = self.reserved + clashes.argmax() - 1 if clashes.any() else wanted
            self.reserved = int(points[points <= limit].max(initial=self.reserved))
        return self.reserved * _SPACING_M - self.front_m - 1


def _near(some_m: np.ndarray, others_m: np.ndarray) -> np.ndarray:
    return np.abs(as_complex(some_m)[:, None] - as_complex(others_m)) < _APART_M


def _waiting_points(lanes_m: list[np.ndarray], lane: int) -> np.ndarray:
    """The points of a lane up to which a whole vehicle stays clear of every lane that crosses."""
    lane_m, headings = lanes_m[lane], [np.angle(np.gradient(as_complex(one))) for one in lanes_m]
    crosses = np.cos(headings[lane][:, None] - np.concatenate(headings)) < _PARALLEL
    in_junction = (_near(lane_m, np.vstack(lanes_m)) & crosses).any(axis=1)
    blocks = np.convolve(in_junction, np.ones(round(_LONGEST_M / _SPACING_M) + 2))[: len(lane_m)]
    return np.append(np.flatnonzero(blocks == 0), len(lane_m) + _LONGEST_M / _SPACING_M).astype(int)


class Traffic:
    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        self.vehicles: list[Vehicle] = []
        self._layout, self._rng = layout, rng
        self._per_second = rng.uniform(0.05, 0.5) if layout.lanes else 0.0
        self._entered = 0
        self._lanes_m = [
            shapely.get_coordinates(lane.interpolate(np.arange(0, lane.length, _SPACING_M)))
            for lane in layout.lanes
        ]
        self._waiting_points = cache(partial(_waiting_points, self._lanes_m))

    def step(self, time_s: float, step_s: float, people_m: np.ndarray) -> None:
        if self._rng.random() < self._per_second * step_s:
            self._enter()
        for vehicle in self.vehicles:
            offset_m, (cos, sin) = people_m - vehicle.xy_m, vehicle.direction
            ahead_m, aside_m = offset_m @ (cos, sin), offset_m @ (-sin, cos)
            room_m = ahead_m[(ahead_m > 0.1) & (np.abs(aside_m) < 1.5)].min(initial=99) - 6.5
            room_m = min(room_m, vehicle.reserve(self.vehicles))
            for at_m, number in vehicle.stop_lines:
                walk = self._layout.crossings[number].light(time_s) == Light.GREEN
                if walk and at_m - vehicle.along_m > 2.5:
                    room_m = min(room_m, at_m - vehicle.along_m - 4)
            safe_mps = min(vehicle.cruise_mps, np.sqrt(2 * _BRAKING_MPS2 * max(room_m, 0)))
            vehicle.speed_mps += min(max(safe_mps - vehicle.speed_mps, -7 * step_s), 2 * step_s)
            vehicle.along_m += vehicle.speed_mps * step_s
        self.vehicles = [v for v in self.vehicles if v.along_m < (len(v.lane_m) - 2) * _SPACING_M]

    def threatens(self, xy_m: np.ndarray, within_s: float) -> bool:
        """Whether a moving vehicle will pass a point within that time."""
        for vehicle in self.vehicles:
            if vehicle.speed_mps > 1.5:
                start = int(vehicle.along_m / _SPACING_M)
                way_m = vehicle.lane_m[start:][: int(vehicle.speed_mps * within_s / _SPACING_M)]
                if np.abs(way_m - xy_m).max(axis=1).min(initial=99) < 4:
                    return True
        return False

    def _enter(self) -> None:
        rng = self._rng
        lane = int(rng.integers(len(self._lanes_m)))
        lane_m = self._lanes_m[lane]
        inside = [shapely.contains_xy(c.area, *lane_m.T) for c in self._layout.crossings]
        stops = [(float(on.argmax() * _SPACING_M), n) for n, on in enumerate(inside) if on.any()]
        if rng.random() < 0.15:
            kind, size_m, speed_mps = Kind.CYCLIST, (1.8, 0.6), rng.uniform(3, 6)
        else:
            size_m = (rng.uniform(3.8, _LONGEST_M), rng.uniform(1.7, 2.1))
            kind, speed_mps = Kind.VEHICLE, rng.uniform(5, 11)
        name, waiting = f"v{self._entered + 1}", self._waiting_points(lane)
        vehicle = Vehicle(name, kind, size_m, lane_m, stops, waiting, speed_mps, speed_mps)
        if (room_m := vehicle.reserve(self.vehicles)) > 0:
            vehicle.speed_mps = min(speed_mps, np.sqrt(2 * _BRAKING_MPS2 * room_m))
            self._entered += 1
            self.vehicles.append(vehicle)
