"""Autoware's rule for pedestrians: walk straight on, or take any crosswalk within reach."""

from functools import lru_cache

import cv2
import numpy as np

from drfnet_ros.forecast.crossings import (
    BESIDE_M,
    HORIZON_S,
    PACE_MPS,
    STOPPED_MPS,
    TOLERANCE_RAD,
    rectangle,
)
from drfnet_ros.forecast.surfaces import Ground, Surface
from drfnet_ros.scene.complex_plane import as_complex
from drfnet_ros.scene.lights import Light
from drfnet_ros.scene.state import Snapshot

_rectangle = lru_cache(maxsize=4096)(rectangle)


def _distance_m(outline_m: np.ndarray, xy_m: np.ndarray) -> float:
    """A point's distance from a polygon or a segment. It is negative inside a polygon."""
    return -cv2.pointPolygonTest((outline_m - xy_m).astype(np.float32), (0, 0), True)


def _middle(end_m: np.ndarray) -> np.ndarray:
    return (end_m[0] + end_m[1]) / 2


def _walk(waypoints_m: list[np.ndarray], distances_m: np.ndarray) -> np.ndarray:
    """The points at some distances along the waypoints, going straight on after the last."""
    last_m = waypoints_m[-1] - waypoints_m[-2]
    points_m = np.array(
        [*waypoints_m, waypoints_m[-1] + 1e3 * last_m / max(np.hypot(*last_m), 1e-9)]
    )
    along_m = np.r_[0, np.hypot(*np.diff(points_m, axis=0).T).cumsum()]
    return np.column_stack([np.interp(distances_m, along_m, axis) for axis in points_m.T])


def rule_paths(snapshot: Snapshot, row: int, ground: Ground, times_s: np.ndarray) -> np.ndarray:
    """One actor's equally likely paths (paths, times, 2). The first is at constant velocity."""
    xy_m, velocity_mps = snapshot.actors.motion.xy_m[row], snapshot.actors.motion.velocity_mps[row]
    straight_m = xy_m + times_s[:, None] * velocity_mps
    if "crosswalk" not in snapshot.semantic_map.layers:
        return straight_m[None]
    speed_mps = float(np.hypot(*velocity_mps))
    pace_mps = max(speed_mps, PACE_MPS)

    def reachable(end_m: np.ndarray, within_s: float) -> bool:
        if np.hypot(*(_middle(end_m) - xy_m)) >= pace_mps * within_s:
            return False
        left, right = np.angle(as_complex(end_m - xy_m) * (velocity_mps @ (1, -1j)))
        ahead = left * right <= 0 and abs(left - right) < np.pi
        return speed_mps < STOPPED_MPS or ahead or min(abs(left), abs(right)) <= TOLERANCE_RAD

    def crosses_road(to_m: np.ndarray) -> bool:
        way_m = np.linspace(xy_m, to_m, 20)[:-2]
        return bool((ground.surface_at(way_m) == Surface.ROAD).any())

    reach_m = HORIZON_S * pace_mps
    near = snapshot.semantic_map.within(xy_m - reach_m, xy_m + reach_m)
    crosswalks = [(_distance_m(s.rings[0], xy_m), s) for s in near if s.layer == "crosswalk"]
    if not crosswalks:
        return straight_m[None]
    routes, on_road = [], ground.surface_at(xy_m) != Surface.OFF_ROAD
    for rank, (gap_m, shape) in enumerate(sorted(crosswalks, key=lambda pair: pair[0])):
        corners_m = _rectangle(shape)
        ends_m = sorted(corners_m.reshape(2, 2, 2), key=lambda e: np.hypot(*(_middle(e) - xy_m)))
        beside = (
            abs(_distance_m(side, xy_m)) <= BESIDE_M for side in (corners_m[1:3], corners_m[::3])
        )
        if rank == 0 and (gap_m <= 0 or (on_road and any(beside))):
            within_s = np.inf if gap_m <= 0 else 2 * HORIZON_S
            routes += [[xy_m, _middle(end)] for end in ends_m if reachable(end, within_s)]
        elif gap_m <= reach_m and snapshot.lights.get(shape.signal) != Light.RED:
            if not any(reachable(end, HORIZON_S) for end in ends_m):
                continue
            middles_m = [_middle(end) for end in ends_m]
            if crosses_road(middles_m[0]) and not crosses_road(middles_m[1]):
                middles_m.reverse()
            routes.append([xy_m, *middles_m])
    return np.array([straight_m, *(_walk(route, pace_mps * times_s) for route in routes)])
