"""Argoverse 2 motion-forecasting scenarios and their maps."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from drfnet_ros.errors import DrfnetError, needing
from drfnet_ros.formats.lanelets import between
from drfnet_ros.formats.scene_folder import group_by_time
from drfnet_ros.scene.objects import KIND_BY_NAME, Kind, Objects
from drfnet_ros.scene.semantic_map import SemanticMap, Shape

SCENARIO, MAP = "scenario_*.parquet", "log_map_archive_*.json"
_KINDS = KIND_BY_NAME | {"motorcyclist": Kind.CYCLIST}
_COLUMNS = ["timestep", "track_id", "object_type", "position_x", "position_y", "heading"]
_TURN_RAD = 0.6


def read_scenario(path: Path) -> list[Objects]:
    """The velocity columns are left unread: they are smoothed over the future too."""
    with needing("datasets"):
        from pyarrow import ArrowException, parquet
    try:
        table = parquet.read_table(path, columns=_COLUMNS).to_pydict()
    except (ArrowException, OSError) as error:
        raise DrfnetError(f"{path} is not an Argoverse 2 scenario: {str(error)[:200]}") from None
    steps, ids, kinds, x_m, y_m, yaw_rad = (table[name] for name in _COLUMNS)
    return group_by_time(
        np.array(steps) / 10,
        ids,
        [_KINDS.get(kind, Kind.OTHER) for kind in kinds],
        np.array([x_m, y_m], np.float64).T,
        np.array(yaw_rad, np.float64),
        np.full((len(ids), 2), np.nan),
    )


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
        first, last = np.diff(bounds[0] @ (1, 1j))[[0, -1]]
        turn_rad = np.angle(last * first.conjugate()) * lane["is_intersection"]
        # The format does not say whether a left turn is protected.
        turn = "unprotected_left_lane" if turn_rad > 0 else "right_turn_lane"
        layers = [
            turn if abs(turn_rad) > _TURN_RAD else "straight_lane",
            "intersection" if lane["is_intersection"] else None,
            {"BUS": "bus_lane", "BIKE": "bike_lane"}.get(lane["lane_type"]),
        ]
        yield from (Shape(layer, (between(*bounds),)) for layer in layers if layer)
