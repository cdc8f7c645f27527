"""What a tracker makes of the true motion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from drfnet_ros.scene.complex_plane import as_complex, as_xy
from drfnet_ros.scene.objects import Objects

_RENAMES_PER_S = 0.03
_FILTER_S = 0.5  # a tracker's filter smooths the detector's errors over this time


@dataclass(frozen=True)
class Sensor:
    """One tracker's errors. The ranges span the published errors of 3D detectors on nuScenes.

    Attributes:
        near_m: The standard deviation along the line of sight, close to the sensor.
        per_m: How much that grows with each metre of range.
        across: The error across the line of sight, as a share of that along it.
        memory_s: The time over which an error persists.
        jitter: The part that changes with every frame, as a share of the part that persists.
        offset_m: The calibration error, which every track shares.
        yaw_error_rad: The standard deviation of the heading.
    """

    near_m: float
    per_m: float
    across: float
    memory_s: float
    jitter: float
    offset_m: complex
    yaw_error_rad: float


@dataclass
class _TrackError:
    """One track's errors, in standard deviations. Positions are x + iy."""

    drift: complex
    filtered: complex
    yaw: float
    renames: int = 0


def random_sensor(rng: np.random.Generator) -> Sensor:
    """A camera, which is far less sure of range than of bearing, or a lidar."""
    uniform, offset = rng.uniform, complex(*rng.normal(0, 1, 2))
    yaw_error_rad = rng.choice([0.2, 0.6, 3.0])
    if rng.random() < 0.65:
        errors = uniform(0.1, 0.3), uniform(0.006, 0.022), uniform(0.3, 0.6), uniform(3, 12)
        return Sensor(*errors, uniform(0.02, 0.13), 0.4 * offset, yaw_error_rad)
    errors = uniform(0.02, 0.12), uniform(0, 0.002), uniform(0.7, 1), uniform(0.5, 5)
    return Sensor(*errors, uniform(0.2, 0.8), 0.03 * offset, yaw_error_rad)


def tracked(truth: Sequence[Objects], rng: np.random.Generator) -> Iterator[Objects]:
    """Drifting and jittering positions, missed frames, changed ids and poor headings."""
    sensor, miss_share = random_sensor(rng), rng.uniform(0, 0.12)
    sensor_m, sensor_mps = complex(*rng.uniform(-15, 15, 2)), complex(*rng.normal(0, 0.4, 2))
    errors: dict[str, _TrackError] = {}
    before_s = -np.inf
    for objects in truth:
        gap_s, before_s, count = objects.stamp_s - before_s, objects.stamp_s, len(objects)
        keep, lag = np.exp(-gap_s / sensor.memory_s), np.exp(-gap_s / _FILTER_S)
        own = []
        for name, new in zip(objects.ids, as_complex(rng.normal(0, 1, (count, 2))), strict=True):
            error = errors.setdefault(name, _TrackError(new, new, new.real))
            error.drift = keep * error.drift + np.sqrt(1 - keep**2) * new
            error.filtered = lag * error.filtered + (1 - lag) * error.drift
            error.renames += rng.random() < _RENAMES_PER_S * min(gap_s, 1)
            own.append(error)
        ids = [f"{name}.{errors[name].renames}" for name in objects.ids]
        yaw_rad = sensor.yaw_error_rad * np.array([error.yaw for error in own])
        drift = np.array([error.filtered for error in own])
        true_m = as_complex(objects.xy_m)
        sight_m = true_m - sensor_m - sensor_mps * objects.stamp_s
        units = drift + sensor.jitter * as_complex(rng.standard_t(4, (count, 2)))
        units = (units.real + 1j * sensor.across * units.imag) * np.exp(1j * np.angle(sight_m))
        seen_m = true_m + sensor.offset_m + units * (sensor.near_m + sensor.per_m * abs(sight_m))
        seen = np.flatnonzero(rng.random(count) > miss_share)
        yield Objects(
            objects.stamp_s,
            [ids[row] for row in seen],
            objects.kinds[seen],
            as_xy(seen_m[seen]),
            (objects.yaw_rad + yaw_rad + rng.normal(0, 0.15, count))[seen],
            objects.size_m[seen],
        )
