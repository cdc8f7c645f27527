"""A time-aware costmap: each cell's cost is the risk at the time when the robot could be there.

A costmap has no time axis, and the highest risk over some seconds would block a walker's whole
lane. But the robot's pose and speed tell roughly when it would reach each cell, which restores one.
"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from drfnet_ros.errors import DrfnetError
from drfnet_ros.forecast.kernels import contact
from drfnet_ros.forecast.mixtures import Mixtures
from drfnet_ros.forecast.risk import contact_distance_m, finite
from drfnet_ros.model.config import STEP_S
from drfnet_ros.scene.objects import MAX_SIZE_M, MAX_SPEED_MPS
from drfnet_ros.scene.recording import Robot

if TYPE_CHECKING:
    from drfnet_ros.forecast.forecast import Forecast

TOP_COST = 98  # Nav2 reads 99 as "inscribed" and 100 as lethal, and will not drive through either
RESOLUTION_M = 0.1
SIZE_M = 20.0
STAY_S = 3.0
OTHER_FLOOR_M = 2.5  # someone this far above or below the robot is on another floor

_ACCELERATION_MPS2 = 1.5
_TURN_S_PER_RAD = 0.2
_DEFAULT_RADIUS_M = 0.3
# Tuned with `drfnet drive` on the training crowds, and in Nav2.
# The robot may linger in the cells near it. A slow one needs more of them to be marked, because its
# controller's trajectories end before the place where it would meet a walker.
_STAY_REACH_M_BY_SPEED = (0.5, 1.2), (2.0, 0.8)
_SIDESTEP_M = 2.5  # it must see a walker coming for as long as it takes to drive this far
_LATE_SHARE, _MOST_LATE_S = 0.1, 0.4  # how much later than at top speed it may reach a cell
_FADE_PER_S = 0.05  # what is further off in time counts a little less
_BLUR_M = 0.1  # gives the costs a slope, which a local controller needs to find the way out
# A cost is 98 x (1 - (1 - chance) ** this): in proportion to small chances, and near the top once
# contact is likely. A controller can then tell such cells from those beside a wall.
_STEEPNESS = 4.0
# A slow robot must decide to yield while the meeting is seconds away, and its chance still small.
# So walkers count this many times. Those who stand do not, or the gaps between them would close.
_WALKER_WEIGHT_BY_SPEED = (0.5, 1.2), (2.3, 1.0)
_STANDING_TO_WALKING_M = 0.2, 0.6  # how far someone is expected to go in the next second


@dataclass(frozen=True)
class Costmap:
    """Costs for the robot's centre: its own size and the pedestrians' are already included.

    Attributes:
        values: (rows along y, columns along x) int16, from 0 to 98.
        origin_xy_m: (2,) the corner of cell (0, 0), in the map's frame.
        resolution_m: A cell's side.
    """

    values: np.ndarray
    origin_xy_m: np.ndarray
    resolution_m: float = RESOLUTION_M

    @classmethod
    def empty(cls, centre_xy_m: np.ndarray, size_m: float = SIZE_M) -> "Costmap":
        """Zeros around a point. The origin is in whole metres, so all windows share their cells."""
        side = 2 * round(size_m / RESOLUTION_M / 2)
        origin_xy_m = np.round(centre_xy_m - side * RESOLUTION_M / 2)
        return cls(np.zeros((side, side), np.int16), origin_xy_m)

    def at(self, xy_m: np.ndarray) -> np.ndarray:
        """The costs at points (..., 2), and 0 outside the window."""
        cells = np.floor((np.asarray(xy_m) - self.origin_xy_m) / self.resolution_m).astype(int)
        x, y, (rows, columns) = cells[..., 0], cells[..., 1], self.values.shape
        inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
        return self.values[y * inside, x * inside] * inside


def robot_costmap(
    forecast: "Forecast", robot: Robot, top_speed_mps: float = 1.2, delay_s: float = 0.0
) -> Costmap:
    """The costmap around a robot.

    Args:
        forecast: The forecast.
        robot: Its pose, footprint and velocity now. Without a velocity, it is taken to have the
            one that the predictor saw, or else to stand.
        top_speed_mps: The speed at which it drives when nothing is in its way.
        delay_s: The time from the forecast's stamp to now.
    """
    if not isinstance(robot, Robot):
        raise DrfnetError(f"{robot!r} is not a Robot: the costs depend on its pose and speed")
    seen = forecast.snapshot.robot
    if robot.velocity_mps is None and seen is not None:
        robot = replace(robot, velocity_mps=seen.velocity_mps)
    window = Costmap.empty(finite("the robot's xy_m", robot.xy_m, shape=(2,)))
    return fill(window, on_same_floor(forecast, robot), robot, top_speed_mps, delay_s)


def on_same_floor(forecast: "Forecast", robot: Robot | None) -> Mixtures:
    """The mixtures of everyone but those whose height is known, and far from the robot's."""
    mixtures, snapshot = forecast.mixtures, forecast.snapshot
    if robot is None:
        return mixtures
    heights_m = snapshot.actors.z_m[snapshot.pedestrians]
    away = np.abs(heights_m[[forecast.index(name) for name in mixtures.ids]] - robot.z_m)
    return mixtures.only(~(away > OTHER_FLOOR_M))


def fill(
    window: Costmap,
    mixtures: Mixtures,
    robot: Robot | None,
    top_speed_mps: float,
    delay_s: float,
    stay_s: float = STAY_S,
) -> Costmap:
    """The costs in a window from `Costmap.empty`.

    The cells at the robot take the highest risk over the next `stay_s`, so that waiting in a
    walker's lane costs more than stepping aside. Without a robot, all cells do.
    """
    finite("top_speed_mps", top_speed_mps, 0.01, MAX_SPEED_MPS, ())
    finite("delay_s", delay_s, 0, math.inf, ())
    if not mixtures.ids:
        return window
    # The costs are smooth, so every second cell is computed, and the rest are interpolated.
    side = len(window.values) // 2
    centres_m = (2 * np.arange(side, dtype=np.float32) + 1) * np.float32(RESOLUTION_M)
    x_m, y_m = np.tile(centres_m, side), np.repeat(centres_m, side)
    if robot is None:
        arrival_s, departure_s = np.zeros_like(x_m), np.full_like(x_m, stay_s)
        contact_m, neighbourhood = mixtures.radius_m + _DEFAULT_RADIUS_M, x_m // 1.6
    else:
        robot_x_m, robot_y_m = (robot.xy_m - window.origin_xy_m).tolist()
        dx_m, dy_m = x_m - robot_x_m, y_m - robot_y_m
        arrival_s, departure_s = _visits_s(dx_m, dy_m, robot, float(top_speed_mps), stay_s)
        outline = finite("the robot's footprint_m", robot.footprint_m, -MAX_SIZE_M, MAX_SIZE_M)
        contact_m = contact_distance_m(outline, mixtures.radius_m)
        neighbourhood = 20 * np.arctan2(dy_m, dx_m)  # the cells of one time form a ring
    order = neighbourhood.astype(np.int8).argsort(kind="stable")
    cells, last_s = (
        np.stack([x_m, y_m, arrival_s, departure_s]).take(order, 1),
        mixtures.times_s[-1],
    )
    cells[2:] = np.minimum(cells[2:] + min(delay_s, last_s), last_s)

    components = mixtures.at(np.arange(math.ceil(cells[3].max() / STEP_S) + 1) * STEP_S)
    components[:, :, 3] = np.hypot(components[:, :, 3], _BLUR_M)
    table = contact.tabulate(components, mixtures.xy_m - window.origin_xy_m, contact_m)
    chances = np.empty(side * side, np.float32)
    chances[order] = contact.while_present(
        np.ascontiguousarray(table.swapaxes(0, 1)),
        _weights(mixtures, top_speed_mps),
        STEP_S,
        cells,
        _FADE_PER_S,
    )
    costs = TOP_COST * (1 - (1 - chances.reshape(side, side).clip(max=1)) ** _STEEPNESS)
    costs = _doubled(_doubled(costs.T).T)
    return Costmap(np.rint(costs).astype(np.int16), window.origin_xy_m)


def _weights(mixtures: Mixtures, top_speed_mps: float) -> np.ndarray:
    """How much each pedestrian's chances count."""
    weight, x_m, y_m, _ = mixtures.at(np.ones(1))[:, 0].swapaxes(0, 1)
    gone_m = np.hypot((weight * x_m).sum(axis=1), (weight * y_m).sum(axis=1))
    most = float(np.interp(top_speed_mps, *_WALKER_WEIGHT_BY_SPEED))
    emphasis = np.interp(gone_m, _STANDING_TO_WALKING_M, (1, most))
    return (mixtures.existence * emphasis).astype(np.float32)


def _doubled(values: np.ndarray) -> np.ndarray:
    """Twice as many rows, by linear interpolation between the rows' centres."""
    padded, out = np.vstack([values[:1], values, values[-1:]]), (0.75 * values).repeat(2, axis=0)
    out[::2] += 0.25 * padded[:-2]
    out[1::2] += 0.25 * padded[2:]
    return out


def _visits_s(
    dx_m: np.ndarray, dy_m: np.ndarray, robot: Robot, top_speed_mps: float, stay_s: float
) -> tuple[np.ndarray, np.ndarray]:
    """From when until when the robot may be in the cells at these offsets from it."""
    velocity_mps = np.zeros(2) if robot.velocity_mps is None else robot.velocity_mps
    vx, vy = finite("the robot's velocity_mps", velocity_mps, shape=(2,)).tolist()
    yaw_rad = float(finite("the robot's yaw_rad", robot.yaw_rad, shape=()))
    top_speed_mps = max(top_speed_mps, math.hypot(vx, vy))
    stay_s = max(stay_s, _SIDESTEP_M / top_speed_mps)
    distance_m = np.sqrt(dx_m * dx_m + dy_m * dy_m) + 1e-6
    towards_x, towards_y = dx_m / distance_m, dy_m / distance_m
    # The time lost in changing velocity and, from rest, in turning to face the cell.
    change = (top_speed_mps * towards_x - vx) ** 2 + (top_speed_mps * towards_y - vy) ** 2
    lost_s = change / (2 * _ACCELERATION_MPS2 * top_speed_mps)
    ahead = (towards_x * math.cos(yaw_rad) + towards_y * math.sin(yaw_rad)).clip(-1, 1)
    lost_s += _TURN_S_PER_RAD * (1 - math.hypot(vx, vy) / top_speed_mps) * np.arccos(ahead)
    # It is already in the nearest cells, whichever way they lie.
    arrival_s = distance_m / top_speed_mps + lost_s * np.minimum(distance_m / 0.5, 1)
    reach_m = float(np.interp(top_speed_mps, *_STAY_REACH_M_BY_SPEED))
    lingers_s = stay_s * np.exp(-(np.minimum(distance_m / reach_m, 5) ** 2))
    late_s = arrival_s + np.minimum(arrival_s * _LATE_SHARE, _MOST_LATE_S)
    return arrival_s, np.maximum(late_s, lingers_s) + STEP_S / 2
