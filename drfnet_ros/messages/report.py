"""One tracker message as arrays, and its change of frame."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drfnet_ros.messages.wire import Message
from drfnet_ros.scene.objects import Kind, Objects

_LEVEL = 0.99  # the cosine of the largest tilt at which a missing z does not matter


@dataclass(frozen=True)
class Report:
    """One tracker message, still in its own frame. Unknown numbers are NaN.

    Attributes:
        message: The decoded message.
        ids: (n,) empty for an object that has none.
        position_m: (n, 3) centres.
        axes: (n, 3, 3) each object's own axes, as columns. The frame's, if it has none.
        has_facing: (n,) whether the first axis is the way that the object faces.
        velocity_mps: (n, 3) along the frame's axes.
        box_m: (n, 3) sizes along the object's own axes, 0 where unknown.
        variance_m2: (n, 3) of the position along the frame's axes, 0 where unknown.
        has_height: (n,) whether z is a height.
        warning: What the user should be told about this message, if anything.
    """

    message: Message
    frame_id: str
    stamp_ns: int
    ids: list[str]
    kinds: list[Kind]
    position_m: np.ndarray
    axes: np.ndarray
    has_facing: np.ndarray
    velocity_mps: np.ndarray
    box_m: np.ndarray
    variance_m2: np.ndarray
    has_height: np.ndarray
    warning: str = ""

    @property
    def stamp_s(self) -> float:
        return self.stamp_ns / 1e9

    def objects(self, matrix: np.ndarray) -> Objects:
        """The objects on the ground of another frame, given the 4 x 4 transform to it."""
        rotation = matrix[:3, :3]
        with np.errstate(all="ignore"):
            # A 2D tracker may leave z as NaN, which matters only if the frame is tilted.
            has_z = np.isfinite(self.position_m[:, 2])
            # Others leave it at exactly 0, which says nothing about the floor that they are on.
            has_height = self.has_height & has_z & (self.position_m[:, 2] != 0)
            position_m = self.position_m.copy()
            position_m[~has_z, 2] = 0 if abs(rotation[2, 2]) > _LEVEL else np.nan
            position_m = position_m @ rotation.T + matrix[:3, 3]
            yaw_rad, size_m = _footprints(rotation @ self.axes, self.box_m)
            return Objects(
                self.stamp_s,
                self.ids,
                self.kinds,
                position_m[:, :2],
                np.where(self.has_facing, yaw_rad, np.nan),
                _positive(size_m),
                self.velocity_mps @ rotation[:2].T,
                np.sqrt(_positive(self.variance_m2 @ (rotation[:2] ** 2).mean(axis=0))),
                np.where(has_height, position_m[:, 2], np.nan),
            )


def _footprints(axes: np.ndarray, box_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The yaw, and the length and width, of the rectangle that each box covers from above."""
    # The yaw is that of the box's x axis, unless that axis is the one that points up.
    upright = np.abs(axes[:, 2]).argmax(axis=1) == 0
    ahead = np.where(upright[:, None], axes[:, :2, 2], axes[:, :2, 0])
    yaw_rad = np.arctan2(ahead[:, 1], ahead[:, 0])
    cos, sin = np.cos(yaw_rad)[:, None], np.sin(yaw_rad)[:, None]
    x_m, y_m = axes[:, 0] * box_m, axes[:, 1] * box_m
    along_m, across_m = np.abs(cos * x_m + sin * y_m), np.abs(cos * y_m - sin * x_m)
    return yaw_rad, np.column_stack([along_m.sum(axis=1), across_m.sum(axis=1)])


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 1e-12, values, np.nan)


class Source(NamedTuple):
    """A tracker's message, and the transform (4 x 4) from its frame to the map's."""

    report: Report
    to_map: np.ndarray
