"""Vehicles and cyclists, which follow lanes and stop for lights, for people and for each other."""

from dataclasses import dataclass

import numpy as np
import shapely

from drfnet_ros.scene.lights import Light
from drfnet_ros.scene.objects import Kind
from drfnet_ros.simulation.layouts import Layout

PARKED_SIZE_M = (4.5, 1.9)
_SPACING_M = 0.5
_BRAKING_MPS2 = 3.0


@dataclass
class Vehicle:
    name: str
    kind: Kind
    size_m: tuple[float, float]
    lane_m: np.ndarray
    stop_lines: list[tuple[float, int]]
    cruise_mps: float
    speed_mps: float
    along_m: float = 0.0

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


class Traffic:
    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        self.vehicles: list[Vehicle] = []
        self._layout, self._rng = layout, rng
        self._per_second = rng.uniform(0.05, 0.5) if layout.lanes else 0.0
        self._entered = 0

    def step(self, time_s: float, step_s: float, people_m: np.ndarray) -> None:
        if self._rng.random() < self._per_second * step_s:
            self._enter()
        others_m = np.vstack([people_m, *(vehicle.xy_m for vehicle in self.vehicles)])
        for vehicle in self.vehicles:
            offset_m, (cos, sin) = others_m - vehicle.xy_m, vehicle.direction
            ahead_m, aside_m = offset_m @ (cos, sin), offset_m @ (-sin, cos)
            room_m = ahead_m[(ahead_m > 0.1) & (np.abs(aside_m) < 1.5)].min(initial=99) - 6.5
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
        lane = self._layout.lanes[rng.integers(len(self._layout.lanes))]
        lane_m = shapely.get_coordinates(lane.interpolate(np.arange(0, lane.length, _SPACING_M)))
        if any(np.hypot(*(vehicle.xy_m - lane_m[0])) < 12 for vehicle in self.vehicles):
            return
        inside = [shapely.contains_xy(c.area, *lane_m.T) for c in self._layout.crossings]
        stops = [(float(on.argmax() * _SPACING_M), n) for n, on in enumerate(inside) if on.any()]
        if rng.random() < 0.15:
            kind, size_m, speed_mps = Kind.CYCLIST, (1.8, 0.6), rng.uniform(3, 6)
        else:
            size_m = (rng.uniform(3.8, 5.5), rng.uniform(1.7, 2.1))
            kind, speed_mps = Kind.VEHICLE, rng.uniform(5, 11)
        self._entered += 1
        name = f"v{self._entered}"
        self.vehicles.append(Vehicle(name, kind, size_m, lane_m, stops, speed_mps, speed_mps))
