"""The chance that a robot touches anyone along each of a planner's candidate trajectories."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from drfnet_ros.errors import DrfnetError
from drfnet_ros.forecast.kernels import contact
from drfnet_ros.scene.objects import MAX_COORDINATE_M, MAX_SIZE_M

if TYPE_CHECKING:
    from drfnet_ros.forecast.mixtures import Mixtures

MAX_POINTS = 20_000_000
MAX_STEPS = 2_000
MAX_CORNERS = 256
# How much of the contact area is new after it has moved by its own radius. Fitted on training and
# validation crowds, so that `Risk.overall` is calibrated.
_TURNOVER = 1.0


@dataclass(frozen=True)
class Risk:
    """The chance of touching anyone, hidden people included.

    Attributes:
        by_step: (n, steps) at each step of each trajectory.
        overall: (n,) at one or more of its steps. The same person is met at many steps, so this
            is far less than the steps would give if they were independent.
    """

    by_step: np.ndarray
    overall: np.ndarray


def collision_risk(
    mixtures: "Mixtures",
    xy_m: ArrayLike,
    times_s: ArrayLike,
    radius_m: float = 0.3,
    *,
    footprint_m: ArrayLike | None = None,
    yaw_rad: ArrayLike | None = None,
) -> Risk:
    """The risk along trajectories. Contact is looked for at their steps, and not in between.

    Args:
        mixtures: `Forecast.mixtures`, or what `decode_mixtures` gives.
        xy_m: (n, steps, 2) the robot's positions in the map's frame.
        times_s: (steps,) in order, from 0 to 10 s after the forecast's stamp.
        radius_m: Of a round robot. Each pedestrian's own radius is added to it.
        footprint_m: (corners, 2) a polygon in the robot's frame, which replaces the radius.
        yaw_rad: (n, steps) the way the footprint faces, or any shape that broadcasts to that.
    """
    xy_m, times_s = _trajectories(xy_m, times_s, mixtures.times_s[-1])
    count, steps = xy_m.shape[:2]
    if (footprint_m is None) != (yaw_rad is None):
        raise DrfnetError("footprint_m and yaw_rad go together: give both, or only radius_m")
    if footprint_m is None:
        outline, turn = np.zeros((0, 2)), []
        contact_m = mixtures.radius_m + finite("radius_m", radius_m, 0, MAX_SIZE_M, ())
    else:
        outline, yaw_rad = (
            footprint_corners(footprint_m),
            finite("yaw_rad", yaw_rad, shape=(count, steps)),
        )
        turn = [np.cos(yaw_rad), np.sin(yaw_rad)]
        contact_m = contact_distance_m(outline, mixtures.radius_m)
    if not (count and steps and mixtures.ids):
        return Risk(np.zeros((count, steps), np.float32), np.zeros(count, np.float32))

    # Map coordinates may be too large for float32, so count from the robot.
    origin_m = xy_m[0, 0]
    poses = _in_blocks([xy_m[..., 0] - origin_m[0], xy_m[..., 1] - origin_m[1], *turn])
    components = mixtures.at(times_s)
    means = np.einsum("ntk,ntpk->ntp", components[:, :, 0], components[:, :, 1:])
    by_step, overall = contact.along_trajectories(
        contact.tabulate(components, mixtures.xy_m - origin_m, contact_m),
        mixtures.existence.astype(np.float32),
        np.ascontiguousarray(np.diff(means, axis=1, prepend=means[:, :1])),
        (_TURNOVER / contact_m).astype(np.float32),
        poses,
        outline.astype(np.float32),
        (contact_m - mixtures.radius_m).astype(np.float32),
    )
    by_step = by_step.transpose(0, 2, 1).reshape(-1, steps)[:count]
    # The maximum only undoes rounding.
    return Risk(by_step, np.maximum(overall.ravel()[:count], by_step.max(axis=1), dtype=np.float32))


def finite(
    name: str,
    given: ArrayLike | None,
    low: float = -MAX_COORDINATE_M,
    high: float = MAX_COORDINATE_M,
    shape: tuple[int, ...] | None = None,
) -> np.ndarray:
    """An argument as float64, broadcast to a shape. A NaN would otherwise pass for no risk."""
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise DrfnetError(f"{name} must hold numbers: {error}") from None
    if values.size and not low <= values.min() <= values.max() <= high:
        raise DrfnetError(f"{name} must be finite, and from {low:g} to {high:g}")
    try:
        return values if shape is None else np.broadcast_to(values, shape)
    except ValueError:
        raise DrfnetError(f"{name} has shape {values.shape}, but needs {shape}") from None


def _trajectories(
    xy_m: ArrayLike, times_s: ArrayLike, last_s: float
) -> tuple[np.ndarray, np.ndarray]:
    xy_m = finite("xy_m", xy_m)
    times_s = finite("times_s (seconds after the stamp)", times_s, -1e-6, last_s + 1e-6)
    if times_s.ndim != 1 or xy_m.shape[1:] != (len(times_s), 2):
        raise DrfnetError(
            f"xy_m has shape {xy_m.shape} and times_s {times_s.shape}:"
            " they must be (trajectories, steps, 2) and (steps,)"
        )
    if (np.diff(times_s) < 0).any():
        raise DrfnetError("times_s must be in increasing order")
    if len(times_s) > MAX_STEPS or xy_m.size > 2 * MAX_POINTS:
        raise DrfnetError(
            f"{len(xy_m)} trajectories of {len(times_s)} steps: the limits are {MAX_STEPS} steps"
            f" and {MAX_POINTS} points in all"
        )
    return xy_m, times_s


def footprint_corners(footprint_m: ArrayLike) -> np.ndarray:
    """The corners, without repeats: a closed ring ends on its first corner again."""
    corners_m = finite("footprint_m", footprint_m, -MAX_SIZE_M, MAX_SIZE_M)
    if corners_m.ndim == 2 and corners_m.shape[1] == 2:
        distinct = np.hypot(*(corners_m - np.roll(corners_m, 1, axis=0)).T) > 1e-4
        if 3 <= distinct.sum() <= MAX_CORNERS:
            return corners_m[distinct]
    raise DrfnetError(
        f"footprint_m must be 3 to {MAX_CORNERS} different corners, each an x and a y"
    )


def contact_distance_m(outline: np.ndarray, body_m: np.ndarray) -> np.ndarray:
    """The radius of a disc as large as the region in which a body's centre touches the outline."""
    before = np.roll(outline, 1, axis=0)
    area = abs((before[:, 0] * outline[:, 1] - before[:, 1] * outline[:, 0]).sum()) / 2
    perimeter_m = np.hypot(*(outline - before).T).sum()
    return np.sqrt((area + perimeter_m * body_m) / math.pi + body_m**2)


def _in_blocks(planes: list[np.ndarray]) -> np.ndarray:
    """Planes (n, steps) as (blocks, steps, planes, BLOCK), padded with the last trajectory."""
    count, steps = planes[0].shape
    padded = np.empty((math.ceil(count / contact.BLOCK) * contact.BLOCK, steps), np.float32)
    out = np.empty((len(padded) // contact.BLOCK, steps, len(planes), contact.BLOCK), np.float32)
    for number, plane in enumerate(planes):
        padded[:count], padded[count:] = plane, plane[-1]
        out[:, :, number] = padded.reshape(-1, contact.BLOCK, steps).transpose(0, 2, 1)
    return out
