"""A sampling planner for a round robot. Every method drives this same one."""

import numpy as np

from drfnet_ros.scene.complex_plane import as_complex, as_xy

TICK_S = 0.1
RADIUS_M = 0.3
NEAR_M = 0.6  # between centres
TOP_SPEED_MPS = 1.2
ACCELERATION_MPS2 = 1.5
BLIND_DELAY_S = TOP_SPEED_MPS / ACCELERATION_MPS2 / 2  # lost in starting from rest
REPLAN_TICKS = 4
GOAL_M = 0.3
STEP_TICKS = 2
TIMES_S = np.arange(1, 16) * STEP_TICKS * TICK_S
_DISCOUNT_PER_S = 0.6
_WALL_COST = 1e4


def _targets() -> np.ndarray:
    """100 velocities as complex numbers, with the goal along the real axis."""
    rings = [np.zeros(1)]
    for share, count in ((1.0, 41), (0.75, 27), (0.5, 19), (0.25, 12)):
        evenly = (np.arange(count) - count // 2) * 2 / count
        # Headings lie closer together towards the goal.
        rings.append(share * np.exp(1j * np.pi * evenly * (0.4 + 0.6 * np.abs(evenly))))
    return TOP_SPEED_MPS * np.concatenate(rings)


_TARGETS_MPS = _targets()


def target_velocities(xy_m: np.ndarray, goal_m: np.ndarray) -> np.ndarray:
    """Each robot's candidates (robots, 100, 2)."""
    turned = _TARGETS_MPS * np.exp(1j * np.angle(as_complex(goal_m - xy_m)))[:, None]
    return as_xy(turned)


def roll_out(
    xy_m: np.ndarray, velocity_mps: np.ndarray, target_mps: np.ndarray, times_s: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and velocities (..., times, 2) of robots that accelerate to a velocity (..., 2)."""
    change = (target_mps - velocity_mps)[..., None, :]
    needed_s = np.linalg.norm(change, axis=-1, keepdims=True) / ACCELERATION_MPS2 + 1e-9
    ahead_s = times_s[:, None]
    done = np.minimum(ahead_s / needed_s, 1)
    coasted_m = xy_m[..., None, :] + velocity_mps[..., None, :] * ahead_s
    gained_m = change * (done * (ahead_s - done * needed_s / 2))
    return coasted_m + gained_m, velocity_mps[..., None, :] + change * done


def best_candidates(
    paths_m: np.ndarray,
    goal_m: np.ndarray,
    hazard: np.ndarray,
    wall_gap_m: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Each robot's choice, by distance to the goal plus its weight times the discounted hazard.

    The paths are (robots, candidates, steps, 2). What lies beyond the goal does not count.
    """
    to_go_m = np.hypot(paths_m[..., 0] - goal_m[0], paths_m[..., 1] - goal_m[1])
    driving = ~np.logical_or.accumulate(to_go_m < GOAL_M, axis=2)
    penalty = weights[:, None, None] * hazard + _WALL_COST * np.maximum(RADIUS_M - wall_gap_m, 0)
    costs = to_go_m / len(TIMES_S) + penalty * _DISCOUNT_PER_S**TIMES_S
    return (costs * driving).sum(axis=2).argmin(axis=1)
