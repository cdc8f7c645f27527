"""Argoverse 2 maps."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from drfnet_ros.errors import DrfnetError
from drfnet_ros.maps.lanelets import between
from drfnet_ros.scene.complex_plane import as_complex
from drfnet_ros.scene.semantic_map import SemanticMap, Shape

MAP = "log_map_archive_*.json"
_TURN_RAD = 0.6


def read_argoverse_map(path: Path) -> SemanticMap:
    try:
        return SemanticMap(_shapes(json.loads(path.read_bytes())))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DrfnetError(f"{path} is not an Argoverse 2 map: {error!r}") from None


def _points(points: list[dict[str, float]]) -> np.ndarray:
    return np.array([(point["x"], point["y"]) for point in points], np.float64)


def _shapes(archive: dict[str, Any]) -> Iterator[Shape]:
    for area in archive["drivable_areas"].values():
        yield Shape("road", (_points(area["area_boundary"]),))
    for crossing in archive["pedestrian_crossings"].values():
        yield Shape("crosswalk", (between(_points(crossing["edge1"]), _points(crossing["edge2"])),))
    for lane in archive["lane_segments"].values():
        bounds = [_points(lane[f"{side}_lane_boundary"]) for side in ("left", "right")]
        for side, bound in zip(("left", "right"), bounds, strict=True):
            if lane[f"{side}_lane_mark_type"] not in ("NONE", "UNKNOWN"):
                yield Shape("lane_marking", (bound,), filled=False)
        first, last = np.diff(as_complex(bounds[0]))[[0, -1]]
        turn_rad = np.angle(last * first.conjugate()) * lane["is_intersection"]
        # The format does not say whether a left turn is protected.
        turn = "unprotected_left_lane" if turn_rad > 0 else "right_turn_lane"
        layers = [
            turn if abs(turn_rad) > _TURN_RAD else "straight_lane",
            "intersection" if lane["is_intersection"] else None,
            {"BUS": "bus_lane", "BIKE": "bike_lane"}.get(lane["lane_type"]),
        ]
        yield from (Shape(layer, (between(*bounds),)) for layer in layers if layer)
