"""Every live track at one time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drfnet_ros.scene.motion import Motion
from drfnet_ros.scene.objects import Kind


@dataclass(frozen=True)
class Actors:
    """One row for each track. A serial number names one unbroken history."""

    stamp_s: float
    ids: tuple[str, ...]
    serials: np.ndarray
    kinds: np.ndarray
    yaw_rad: np.ndarray
    size_m: np.ndarray
    motion: Motion

    @cached_property
    def is_pedestrian(self) -> np.ndarray:
        return self.kinds == Kind.PEDESTRIAN.value

    def usual_roughness_m(self) -> np.ndarray:
        """The median roughness of pedestrians' tracks, and of the others'; 0 if none shows one.

        It tells how good the tracker is, which a new track cannot.
        """
        rough_m, walks = self.motion.roughness_m, self.is_pedestrian
        shown = (np.sort(rough_m[kind & (rough_m > 0)]) for kind in (walks, ~walks))
        return np.array([some[len(some) // 2] if len(some) else 0.0 for some in shown])
