"""Every live track at one time."""

from dataclasses import dataclass

import numpy as np

from drfnet_ros.scene.motion import Motion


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
