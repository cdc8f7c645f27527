"""Variations that the recordings lack, so that the network expects them. See also `trackers`."""

from dataclasses import dataclass, field

import numpy as np

from drfnet_ros.features.track import rotation_to_local
from drfnet_ros.features.view import CHANNEL_GROUPS, CHANNELS

_DROPPED = {
    "road": 0.1,
    "crosswalk": 0.15,
    "sidewalk": 0.45,
    "obstacle": 0.3,
    "lane_marking": 0.3,
    "lights": 0.35,
    "map": 0.12,
    "traffic": 0.2,
    "actors": 0.1,
}


@dataclass(frozen=True)
class Augmentation:
    """How strong each variation is.

    Attributes:
        scale: Spread of the log of the whole scene's size, and so of every speed.
        running: Share of walkers whose scene is stretched until they run.
        warp: Spread of a stretch and a shear of it.
        shift_m: Spread of the map's offset from the tracks.
        noisy: Share of tracks that get white noise on their positions.
        lidar: Share of annotated tracks that get a lidar's drift.
        camera: Share of annotated tracks that get a camera's drift.
        hidden: Share of tracks whose newest observations are missing.
        returned: Share of tracks with an earlier gap.
        shortened: Share of tracks cut to their last few frames.
        faster: Share of slow trackers' pasts that are filled in to 10 Hz.
        turned_error: Share of samples whose tracker's error is turned at random.
        no_yaw: Share of tracks that lose their body orientation.
        no_memory: Share of samples that know of no earlier walkers.
        no_habits: Share of samples that know nothing of the site's habits.
        dropped: Share of samples without each group of channels.
        context_dropout: Dropout on the view's summary.
    """

    scale: float = 0.1
    running: float = 0.05
    warp: float = 0.08
    shift_m: float = 0.15
    noisy: float = 0.14
    lidar: float = 0.25
    camera: float = 0.07
    hidden: float = 0.1
    returned: float = 0.08
    shortened: float = 0.12
    faster: float = 0.45
    turned_error: float = 0.7
    no_yaw: float = 0.35
    no_memory: float = 0.15
    no_habits: float = 0.15
    dropped: dict[str, float] = field(default_factory=_DROPPED.copy)
    context_dropout: float = 0.3


def turned_errors(
    error_m: np.ndarray, rng: np.random.Generator, strength: Augmentation
) -> np.ndarray:
    """Turn a tracker's errors at random: their direction could only be memorised, not inferred."""
    turn_rad = rng.uniform(0, 2 * np.pi, len(error_m)) * (
        rng.random(len(error_m)) < strength.turned_error
    )
    return (rotation_to_local(turn_rad) @ error_m[..., None])[..., 0]


def distortions(
    speed_mps: np.ndarray, rng: np.random.Generator, strength: Augmentation
) -> np.ndarray:
    """Matrices (n, 2, 2) that scale, warp and mirror a local frame, and keep its x axis."""
    count = len(speed_mps)
    size = np.exp(rng.normal(0, strength.scale, count))
    # The few fast tracks in real recordings are mostly faults, which would teach that runners stop.
    runs = (rng.random(count) < strength.running) & (speed_mps > 1) & (speed_mps < 2)
    size[runs] = rng.uniform(2.3, 6, runs.sum()) / speed_mps[runs]
    stretch, shear = rng.normal(0, strength.warp, (2, count))
    across = np.exp(stretch) * rng.choice([-1, 1], count)
    rows = np.stack([np.ones(count), shear, np.zeros(count), across], axis=1)
    return (size[:, None] * rows).reshape(count, 2, 2)


def kept_channels(count: int, rng: np.random.Generator, strength: Augmentation) -> np.ndarray:
    kept = np.ones((count, CHANNELS), np.float32)
    for group, share in strength.dropped.items():
        kept[rng.random(count) < share, CHANNEL_GROUPS[group]] = 0
    return kept
