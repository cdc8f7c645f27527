"""Autoware's `PredictedObjects`: writing ours, merging with the stock predictor's, and reading."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.paths import PATH_STEP_S, PATH_TIMES_S, Paths, trace_paths
from drfnet_ros.forecast.surfaces import Surfaces
from drfnet_ros.formats import wire
from drfnet_ros.formats.object_messages import Report, autoware_id
from drfnet_ros.formats.wire import Message, make
from drfnet_ros.scene.objects import MAX_COORDINATE_M, Kind

# A tracked object's message, with the height and yaw that it has in the map's frame.
Sighting = tuple[Message, float, float]


def sightings(report: Report, to_map: np.ndarray) -> dict[str, Sighting]:
    found = {}
    with np.errstate(all="ignore"):
        heights_m = np.nan_to_num(
            report.position_m @ to_map[2, :3] + to_map[2, 3], posinf=0, neginf=0
        )
    turn_rad = math.atan2(to_map[1, 0], to_map[0, 0])
    for name, one, z_m in zip(report.ids, report.message.objects, heights_m.tolist(), strict=True):
        x, y, z, w = wire.xyzw(one.kinematics.pose_with_covariance.pose.orientation)
        yaw_rad = turn_rad + math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        found[name] = one, z_m, yaw_rad if math.isfinite(yaw_rad) else 0.0
    return found


def predicted_objects(
    forecast: Forecast, seen: dict[str, Sighting], surfaces: Surfaces
) -> tuple[list[Message], list[Message]]:
    """The pedestrians with their traced paths, and everyone else with a constant-velocity one."""
    actors, semantic_map = forecast.snapshot.actors, forecast.snapshot.semantic_map
    places = {name: place for place, name in enumerate(forecast.ids)}
    pedestrians, others = [], []
    for row, name in enumerate(actors.ids):
        if (sighting := seen.get(name.partition("#")[0])) is None:
            continue
        xy_m, motion = actors.motion.xy_m[row], actors.motion
        if actors.kinds[row] == Kind.PEDESTRIAN:
            paths = trace_paths(forecast, places[name], surfaces.around(semantic_map, xy_m))
            pedestrians.append(_object(sighting, paths))
        elif motion.unseen_s[row] == 0:
            # A second's average would lag a vehicle that brakes or turns.
            told = np.isfinite(motion.reported_mps[row]).all()
            velocity_mps = (motion.reported_mps if told else motion.velocity_mps)[row]
            line_m = xy_m + PATH_TIMES_S[:, None] * velocity_mps
            others.append(_object(sighting, Paths(line_m[None], np.ones(1))))
    return pedestrians, others


def merged(
    header: Message, ours: list[Message], others: list[Message], stock: Message | None
) -> Message:
    """With the stock predictor's message, only its pedestrians' paths change. Nobody is dropped."""
    if stock is None:
        return make(wire.AUTOWARE_PREDICTIONS, header=header, objects=ours + others)
    waiting, objects = list(ours), []
    by_id = {autoware_id(one): one for one in reversed(ours)}
    for one in stock.objects:
        if own := by_id.pop(autoware_id(one), None):
            paths = own.kinematics.predicted_paths
            one = replace(one, kinematics=replace(one.kinematics, predicted_paths=paths))
            waiting = [other for other in waiting if other is not own]
        objects.append(one)
    return make(wire.AUTOWARE_PREDICTIONS, header=header, objects=objects + waiting)


def _object(sighting: Sighting, paths: Paths) -> Message:
    tracked, z_m, yaw_rad = sighting
    state = tracked.kinematics
    time_step = make("builtin_interfaces/Duration", nanosec=round(PATH_STEP_S * 1e9))
    predicted = [
        make(
            "autoware_perception_msgs/PredictedPath",
            path=_poses(xy_m, z_m, yaw_rad),
            time_step=time_step,
            confidence=confidence,
        )
        for xy_m, confidence in zip(paths.xy_m.tolist(), paths.confidence.tolist(), strict=True)
    ]
    kinematics = make(
        "autoware_perception_msgs/PredictedObjectKinematics",
        initial_pose_with_covariance=replace(state.pose_with_covariance, pose=predicted[0].path[0]),
        initial_twist_with_covariance=state.twist_with_covariance,
        initial_acceleration_with_covariance=state.acceleration_with_covariance,
        predicted_paths=predicted,
    )
    return make(
        "autoware_perception_msgs/PredictedObject",
        object_id=tracked.object_id,
        existence_probability=tracked.existence_probability,
        classification=tracked.classification,
        kinematics=kinematics,
        shape=tracked.shape,
    )


def _poses(xy_m: list[list[float]], z_m: float, yaw_rad: float) -> list[Message]:
    """The first pose is the object's own. Each later one faces the way that it came."""
    poses = [wire.pose(xy_m[0][0], xy_m[0][1], z_m, yaw_rad)]
    for (x0, y0), (x, y) in pairwise(xy_m):
        if abs(x - x0) + abs(y - y0) > 0.05:
            yaw_rad = math.atan2(y - y0, x - x0)
        poses.append(wire.pose(x, y, z_m, yaw_rad))
    return poses


def read_paths(message: Message, times_s: np.ndarray) -> dict[str, Paths]:
    """Each object's paths at the given times. A path that ends sooner stays at its end."""
    found = {}
    for one in message.objects:
        lines, shares = [], []
        for path in one.kinematics.predicted_paths:
            points_m = np.array([(pose.position.x, pose.position.y) for pose in path.path])
            if len(points_m) and np.abs(points_m).max() <= MAX_COORDINATE_M:
                stamps_s = np.arange(len(points_m)) * wire.nanoseconds(path.time_step) / 1e9
                lines.append(
                    np.column_stack([np.interp(times_s, stamps_s, axis) for axis in points_m.T])
                )
                shares.append(path.confidence if 1e-6 < path.confidence < math.inf else 1e-6)
        if lines:
            order = np.argsort(np.negative(shares), kind="stable")
            found[autoware_id(one)] = Paths(
                np.array(lines)[order], np.array(shares)[order] / sum(shares)
            )
    return found
