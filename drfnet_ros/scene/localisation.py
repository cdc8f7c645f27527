"""Corrections to the robot's localisation, which would otherwise look like everyone moving."""

import math

import numpy as np

_JUMP_M, _JUMP_RAD = 0.5, 0.15
_TOP_MPS2, _TOP_RADPS2 = 10.0, 4.0


class Jumps:
    """Follows the planar pose (3 x 3), in the map, of the frame that objects hang from."""

    def __init__(self) -> None:
        self._poses: list[tuple[float, np.ndarray]] = []

    def correction(self, stamp_s: float, pose: np.ndarray, is_odometry: bool) -> np.ndarray | None:
        """What the map has moved by since the last call, or None.

        An odometry frame does not move by itself, so all its motion is correction. A robot does,
        so only what no robot could do counts.
        """
        if self._poses and not 0 < stamp_s - self._poses[-1][0] <= 1.0:
            self._poses = []
        moved = None
        if is_odometry and self._poses:
            moved = pose @ np.linalg.inv(self._poses[-1][1])
        elif len(self._poses) == 2:
            (first_s, first), (last_s, last) = self._poses
            step, gap_s = np.linalg.inv(first) @ last, stamp_s - last_s
            x_m, y_m, turn_rad = np.array([*step[:2, 2], _yaw(step)]) * gap_s / (last_s - first_s)
            cos, sin = math.cos(turn_rad), math.sin(turn_rad)
            expected = last @ [[cos, -sin, x_m], [sin, cos, y_m], [0, 0, 1]]
            error = np.linalg.inv(expected) @ pose
            far = math.hypot(*error[:2, 2]) > _JUMP_M + _TOP_MPS2 * gap_s**2 / 2
            if far or abs(_yaw(error)) > _JUMP_RAD + _TOP_RADPS2 * gap_s**2 / 2:
                moved = pose @ np.linalg.inv(expected)
                # Start afresh, so that one wrong speed cannot make every later pose a jump.
                self._poses = []
        self._poses = [*self._poses[-1:], (stamp_s, pose)]
        return moved


def _yaw(pose: np.ndarray) -> float:
    return math.atan2(pose[1, 0], pose[0, 0])
