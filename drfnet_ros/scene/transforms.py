"""A small transform buffer, the same for live `/tf` and for bags."""

import bisect
import math

import numpy as np
from numpy.typing import ArrayLike

from drfnet_ros.errors import DrfnetError
from drfnet_ros.scene.history import RESTART_S
from drfnet_ros.scene.objects import MAX_COORDINATE_M

_KEPT_S = 10.0
_MAX_FRAMES = 10_000
_XX, _XY, _XZ, _XW, _, _YY, _YZ, _YW, _, _, _ZZ, _ZW, _, _, _, _WW = np.eye(16)
_TO_MATRIX = np.transpose(
    [
        *(_WW + _XX - _YY - _ZZ, 2 * (_XY - _ZW), 2 * (_XZ + _YW)),
        *(2 * (_XY + _ZW), _WW - _XX + _YY - _ZZ, 2 * (_YZ - _XW)),
        *(2 * (_XZ - _YW), 2 * (_YZ + _XW), _WW - _XX - _YY + _ZZ),
    ]
)


class TransformError(DrfnetError):
    """A transform that is not known, or not yet."""


def rotations(xyzw: ArrayLike) -> np.ndarray:
    """Matrices (..., 3, 3) from quaternions of any length. All zeros gives NaN."""
    q = np.asarray(xyzw)
    with np.errstate(all="ignore"):
        products = (q[..., None] * q[..., None, :]).reshape(*q.shape[:-1], 16)
        matrices = products @ _TO_MATRIX / products[..., ::5].sum(axis=-1, keepdims=True)
    return matrices.reshape(*q.shape[:-1], 3, 3)


def planar(matrix: np.ndarray) -> np.ndarray:
    """A 4 x 4 transform seen from above, as 3 x 3."""
    yaw_rad = math.atan2(matrix[1, 0], matrix[0, 0])
    cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
    return np.array([[cos, -sin, matrix[0, 3]], [sin, cos, matrix[1, 3]], [0, 0, 1]])


class Transforms:
    """A tree of frames. Each link is static, or interpolated between its last 10 s of poses."""

    def __init__(self) -> None:
        # child -> (parent, [(stamp, x, y, z, qx, qy, qz, qw), ...]); a static stamp is infinite
        self._links: dict[str, tuple[str, list[tuple[float, ...]]]] = {}

    def add(self, parent: str, child: str, stamp_s: float, pose: tuple[float, ...]) -> None:
        """`pose` is the child's position and quaternion. An infinite stamp makes it static."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if (
            not all(abs(value) <= MAX_COORDINATE_M for value in pose)
            or math.hypot(*pose[3:]) < 1e-6
        ):
            raise DrfnetError(f"the transform from {parent!r} to {child!r} is not a valid pose")
        if child not in self._links and len(self._links) >= _MAX_FRAMES:
            raise DrfnetError(f"there are more than {_MAX_FRAMES} tf frames")
        old_parent, poses = self._links.get(child, (parent, []))
        if (
            old_parent != parent
            or math.isinf(stamp_s)
            or (poses and poses[-1][0] - stamp_s >= RESTART_S)
        ):
            poses = []
        bisect.insort(poses, (stamp_s, *pose))
        del poses[: bisect.bisect_left(poses, (poses[-1][0] - _KEPT_S,))]
        del poses[:-_MAX_FRAMES]
        self._links[child] = parent, poses

    def restart(self, stamp_s: float) -> None:
        """Time went back: forget the moving links that have not come back with it."""
        self._links = {
            child: link
            for child, link in self._links.items()
            if not RESTART_S <= link[1][-1][0] - stamp_s < math.inf
        }

    def lineage(self, frame: str) -> list[str]:
        """A frame, its parent, and so on up to the root."""
        frames = [frame]
        while frames[-1] in self._links and self._links[frames[-1]][0] not in frames:
            frames.append(self._links[frames[-1]][0])
        return frames

    def lookup(self, target: str, source: str, stamp_s: float, slack_s: float = 0.0) -> np.ndarray:
        """The 4 x 4 matrix from `source` to `target`. A pose within `slack_s` may stand in."""
        up, down = self.lineage(source), self.lineage(target)
        shared = next((frame for frame in up if frame in down), None)
        if shared is None:
            raise TransformError(f"no transform joins {source!r} to {target!r}")
        matrix = np.eye(4)
        for frame in up[: up.index(shared)]:
            matrix = self._to_parent(frame, stamp_s, slack_s) @ matrix
        for frame in reversed(down[: down.index(shared)]):
            matrix = np.linalg.inv(self._to_parent(frame, stamp_s, slack_s)) @ matrix
        return matrix

    def _to_parent(self, child: str, stamp_s: float, slack_s: float) -> np.ndarray:
        parent, poses = self._links[child]
        off_s = max(poses[0][0] - stamp_s, stamp_s - poses[-1][0])
        if slack_s + 1e-6 < off_s < math.inf:
            raise TransformError(
                f"the transform from {parent!r} to {child!r} is {off_s:.3f} s"
                " off the objects' stamp"
            )
        at = bisect.bisect_left(poses, (stamp_s,))
        before, after = poses[max(at - 1, 0)], poses[min(at, len(poses) - 1)]
        pose = np.array(after[1:])
        if before[0] != after[0]:
            # q and -q are the same turn; blend the pair that lie close together.
            pose[3:] *= math.copysign(1, np.dot(pose[3:], before[4:]))
            pose += (after[0] - stamp_s) / (after[0] - before[0]) * (before[1:] - pose)
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = rotations(pose[3:]), pose[:3]
        return matrix
