"""Recorded tracks as other trackers would have given them: noisy, sparse, young or interrupted."""

from typing import NamedTuple

import numpy as np

from drfnet_ros.features.neighbours import NEIGHBOURS
from drfnet_ros.scene.complex_plane import as_complex, as_xy
from drfnet_ros.scene.motion import DEPTH, roughness, summarise, wrapped
from drfnet_ros.training.augment import Augmentation

LONGEST_HIDDEN_S = 3.2
# Enough observations to leave a whole history after the newest were hidden, at 10 Hz.
WINDOW = DEPTH + round(10 * LONGEST_HIDDEN_S)
OTHERS_ERRORS = 2, 4, 2, NEIGHBOURS
_SPLINE_POINTS = 24
_STILL_M = 0.05
_DRIFT_RADPS = np.array([0.15, 0.4, 1.0, 2.4])
_DRIFT_SHARES = np.array([0.65, 0.5, 0.3, 0.13])


class Tracks(NamedTuple):
    """What a tracker reported about n pedestrians. Observations are newest first and NaN-padded.

    Attributes:
        age_s: (n, observations) before the forecast's time.
        poses: (n, observations, [x, y, yaw]).
        velocity_mps: (n, 2) the tracker's own, or NaN.
        std_m: (n,) the tracker's own position error, or NaN.
        usual_roughness_m: (n, 2) of the tracker's other tracks.
        long_age_s: (n, LONG_PAST_S) the ages of the whole seconds in `long_past_m`.
        long_past_m: (n, LONG_PAST_S) as in `LongPast`.
        habits: (n, HABITS, 2) as in `LongPast`.
        others_errors: What to add to the other actors, for `Nearby.perturbed`.
    """

    age_s: np.ndarray
    poses: np.ndarray
    velocity_mps: np.ndarray
    std_m: np.ndarray
    usual_roughness_m: np.ndarray
    long_age_s: np.ndarray
    long_past_m: np.ndarray
    habits: np.ndarray
    others_errors: np.ndarray


class _Dice:
    """Random draws with one value for each track."""

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        self.rng, self.count = rng, count

    def some(self, share: float) -> np.ndarray:
        return self.rng.random(self.count) < share

    def log_uniform(self, low: float, high: float) -> np.ndarray:
        return np.exp(self.rng.uniform(np.log(low), np.log(high), self.count))

    def normal(self, *shape: int) -> np.ndarray:
        return self.rng.normal(0, 1, (self.count, *shape))


def degrade(
    tracks: Tracks, annotated: np.ndarray, rng: np.random.Generator, strength: Augmentation
) -> Tracks:
    """Only the past is read. `annotated` (n,) marks tracks that have no tracker's error yet."""
    dice = _Dice(rng, len(tracks.age_s))
    tracks = _drop_frames(_speed_up(tracks, dice.some(strength.faster)), dice, strength)
    age_s, xy_m = tracks.age_s, tracks.poses[..., :2]
    recent_s = np.where(age_s[:, :8] < age_s[:, :1] + 0.55, age_s[:, :8], np.nan)
    clean = summarise(recent_s, tracks.poses[:, :8], np.full((dice.count, 2), np.nan), tracks.std_m)
    # A tracker's own filter can make a past perfectly straight.
    straight = dice.some(0.02) & (clean.span_s > 0)
    xy_m[straight] = (clean.xy_m[:, None] - age_s[..., None] * clean.velocity_mps[:, None])[
        straight
    ]

    # Some trackers freeze an object that they take to be stationary.
    last_m = xy_m[:, :1].copy()
    still = ~(np.abs(xy_m - last_m) > _STILL_M).any(axis=(1, 2)) & (clean.span_s > 0)
    frozen = still & dice.some(0.25)
    xy_m[frozen] = np.where(np.isnan(xy_m), np.nan, last_m)[frozen]

    # A velocity that was reported after someone was hidden would give away where they went.
    unknown = np.isnan(tracks.velocity_mps[:, :1]) | (age_s[:, :1] > 0)
    made_up = clean.velocity_mps + dice.log_uniform(0.02, 0.4)[:, None] * dice.normal(2)
    velocity_mps = np.where(unknown, made_up, tracks.velocity_mps)
    velocity_mps[unknown[:, 0] & (dice.some(0.7) | (clean.span_s == 0)) | dice.some(0.1)] = np.nan
    # Many filters start a track at rest, and need a few frames to learn better.
    starting = (np.isfinite(age_s).sum(axis=1) <= 3) & dice.some(0.15)
    velocity_mps[starting] *= rng.uniform(-0.5, 0.7, (dice.count, 1))[starting].clip(min=0)

    yaw_rad = tracks.poses[..., 2]
    yaw_rad += (dice.some(0.3) * 0.25 * dice.normal() + np.pi * dice.some(0.02))[:, None]
    yaw_rad += (dice.some(0.2) * dice.log_uniform(0.02, 0.5))[:, None] * dice.normal(DEPTH)
    yaw_rad[dice.some(strength.no_yaw)] = np.nan
    return _add_errors(tracks._replace(velocity_mps=velocity_mps), annotated, dice, strength)


def _add_errors(
    tracks: Tracks, annotated: np.ndarray, dice: _Dice, strength: Augmentation
) -> Tracks:
    """White noise, and for some a lidar's or a camera's drift, which no single track reveals."""
    camera = annotated & dice.some(strength.camera)
    lidar = annotated & ~camera & dice.some(strength.lidar)
    drift_m = camera * dice.log_uniform(0.45, 1.15) + lidar * dice.log_uniform(0.03, 0.2)
    white_m = dice.log_uniform(0.02, 0.3) * dice.some(strength.noisy)
    white_m = np.where(lidar, drift_m * dice.log_uniform(0.2, 0.9), white_m)
    white_m = np.where(camera, drift_m * dice.log_uniform(0.02, 0.12), white_m)

    ages_s = np.nan_to_num(np.hstack([tracks.age_s, tracks.long_age_s])).astype(np.float32)
    error_m = _errors_m(ages_s, white_m, drift_m, camera, dice.rng)
    error_xy_m = as_xy(error_m[:, :DEPTH])
    tracks.poses[..., :2] += error_xy_m
    # A camera's heading may be far off, and many annotations have none to perturb.
    guessed = camera & dice.some(0.5)
    guess_rad = 2 * dice.normal(1) + dice.log_uniform(0.01, 0.4)[:, None] * dice.normal(DEPTH)
    tracks.poses[guessed, :, 2] = guess_rad[guessed]

    # The same tracker gave the other tracks, and there may be none.
    added_m = np.fmax(roughness(tracks.age_s, error_xy_m), 1.5 * white_m)[:, None]
    usual_m = np.hypot(tracks.usual_roughness_m, added_m) * np.exp(0.2 * dice.normal(2))
    usual_m *= (tracks.usual_roughness_m > 0) | camera[:, None]
    usual_m *= dice.rng.random((dice.count, 2)) > (0.1, 0.3)
    # Only an error that was added here has a known size.
    size_m = np.hypot(white_m, drift_m)
    told = dice.some(0.35) & (size_m > 0) & annotated
    told_m = np.where(told, size_m * dice.log_uniform(0.6, 1.6), tracks.std_m)
    # The site's habits were measured without these errors. Sometimes a site is newer, too.
    known = (size_m < 0.15) & ~dice.some(strength.no_habits)
    evidence = known * np.where(dice.some(0.2), dice.log_uniform(0.02, 1), 1)
    return tracks._replace(
        std_m=told_m,
        usual_roughness_m=usual_m,
        long_past_m=tracks.long_past_m + error_m[:, DEPTH:],
        habits=tracks.habits * evidence[:, None, None],
        others_errors=_others_errors(white_m, drift_m, camera, dice.rng),
    )


def _others_errors(
    white_m: np.ndarray, drift_m: np.ndarray, camera: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The same tracker errs about everyone. Or else a noisy track would copy a clean companion."""
    errors = np.zeros((len(white_m), *OTHERS_ERRORS), np.float32)
    rows, others = np.flatnonzero(white_m + drift_m), 2 * NEIGHBOURS
    each = rows.repeat(others)
    ages_s = np.tile([0.0, 1, 2, 4], (len(each), 1))
    error_m = _errors_m(ages_s, white_m[each], drift_m[each], camera[each], rng)
    # The position, the last second's displacement, and the way back 2 s and 4 s.
    vectors = error_m @ np.array([(1, 1, -1, -1), (0, -1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)])
    errors[rows] = as_xy(vectors).reshape(-1, 2, NEIGHBOURS, 4, 2).transpose(0, 4, 3, 1, 2)
    return errors


def _errors_m(
    ages_s: np.ndarray,
    white_m: np.ndarray,
    drift_m: np.ndarray,
    camera: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each track's error x + iy at its ages (n, observations): white noise, and any drift."""
    error_m = white_m[:, None] * as_complex(rng.normal(0, 1, (*ages_s.shape, 2)))
    rows = np.flatnonzero(drift_m)
    error_m[rows] += drift_m[rows, None] * _drift(ages_s[rows], camera[rows], rng)
    return error_m


def _drift(ages_s: np.ndarray, camera: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A smooth error x + iy of about unit size: an offset and a few slow waves."""
    count, shape = len(ages_s), (len(ages_s), 2, 1, len(_DRIFT_RADPS))
    radps = _DRIFT_RADPS * rng.lognormal(0, 0.35, shape)
    waves = np.sin(radps * ages_s[:, None, :, None] + rng.uniform(0, 2 * np.pi, shape))
    along, across = (waves * _DRIFT_SHARES * rng.rayleigh(0.9, shape)).sum(axis=3).swapaxes(0, 1)
    # A camera is far less sure of range than of bearing.
    across = across * np.where(camera, 0.45, 1.0)[:, None]
    offset = as_complex(rng.normal(0, 0.7, (count, 1, 2)))
    return offset + (along + 1j * across) * np.exp(2j * np.pi * rng.random((count, 1)))


def _speed_up(tracks: Tracks, chosen: np.ndarray) -> Tracks:
    """A spline through the past at 10 Hz, or else the rate would tell which set a track is from."""
    rows = np.flatnonzero(chosen & (tracks.age_s[:, 1] > 0.25) & np.isfinite(tracks.age_s[:, 2]))
    age_s, poses = tracks.age_s[rows, :_SPLINE_POINTS], tracks.poses[rows, :_SPLINE_POINTS]
    poses[:, 1:, 2] = poses[:, :1, 2] + wrapped(np.diff(poses[..., 2])).cumsum(axis=1)
    gap_s, each = np.diff(age_s)[..., None], np.arange(len(rows))[:, None]
    chords = np.pad(np.diff(poses, axis=1) / gap_s, ((0, 0), (1, 1), (0, 0)), "edge")
    slopes = np.where(np.isnan(chords[:, 1:]), chords[:, :-1], (chords[:, 1:] + chords[:, :-1]) / 2)
    wanted_s = 0.1 * np.arange(WINDOW)
    at = ((age_s[:, None] < wanted_s[:, None]).sum(axis=2) - 1).clip(0, _SPLINE_POINTS - 2)
    span_s = gap_s[each, at]
    u = (wanted_s - age_s[each, at])[..., None] / span_s
    curve = poses[each, at] + u * u * (3 - 2 * u) * (poses[each, at + 1] - poses[each, at])
    curve += span_s * u * (1 - u) * ((1 - u) * slopes[each, at] - u * slopes[each, at + 1])
    curve[u[..., 0] > 1 + 1e-6] = np.nan
    filled = tracks._replace(age_s=tracks.age_s.copy(), poses=tracks.poses.copy())
    filled.age_s[rows] = np.where(np.isnan(curve[..., 0]), np.nan, wanted_s)
    filled.poses[rows] = curve
    return filled


def _drop_frames(tracks: Tracks, dice: _Dice, strength: Augmentation) -> Tracks:
    """Lower the rate, lose frames, hide people now or earlier, and start tracks later."""
    rng, count, index, ages_s = dice.rng, dice.count, np.arange(WINDOW), tracks.age_s
    kept = np.isfinite(ages_s)
    most = np.nan_to_num(0.55 / ages_s[:, 1:2], nan=1).clip(1, 5).astype(int)
    kept &= ~dice.some(0.3)[:, None] | (index % rng.integers(1, most + 1) == 0)
    kept &= ~dice.some(0.15)[:, None] | (rng.random((count, WINDOW)) > 0.25) | (index == 0)

    # An occlusion that lasts until now, or one that has ended.
    hidden = dice.some(strength.hidden)
    gap_s = LONGEST_HIDDEN_S * rng.random(count) ** 1.5 * (hidden | dice.some(strength.returned))
    since_s = np.where(hidden, 0, rng.uniform(0.01, 3, count))[:, None]
    until_s = since_s + gap_s[:, None]
    seen = kept & ~((ages_s >= since_s) & (ages_s < until_s))
    possible = np.where(seen, ages_s, np.inf).min(axis=1, keepdims=True) <= LONGEST_HIDDEN_S
    kept = np.where(possible, seen, kept)
    occluded = possible & (tracks.long_age_s >= since_s) & (tracks.long_age_s < until_s)

    young = dice.some(strength.shortened)[:, None]
    kept &= ~young | (kept.cumsum(axis=1) <= rng.geometric(0.3, (count, 1)))
    order = np.arange(count)[:, None], np.argsort(~kept, axis=1, kind="stable")[:, :DEPTH]
    age_s, poses = np.where(kept, ages_s, np.nan)[order], tracks.poses[order]
    # At 100 Hz a new track's second frame comes far sooner than in any recording.
    fresh = dice.some(0.3) & np.isnan(age_s[:, 2])
    soon = np.where(fresh, rng.uniform(0.03, 1, count), 1)[:, None]
    age_s[:, 1] = age_s[:, 0] + soon[:, 0] * (age_s[:, 1] - age_s[:, 0])
    poses[:, 1, :2] = poses[:, 0, :2] + soon * (poses[:, 1, :2] - poses[:, 0, :2])
    poses[np.isnan(age_s)] = np.nan

    began_s = np.where(dice.some(0.15), rng.uniform(5, 30, count), np.inf)[:, None]
    began_s = np.where(young, np.nanmax(age_s, axis=1, keepdims=True), began_s)
    unseen = occluded | (tracks.long_age_s < age_s[:, :1]) | (tracks.long_age_s > began_s)
    long_past_m = np.where(unseen, np.nan, tracks.long_past_m)
    return tracks._replace(age_s=age_s, poses=poses, long_past_m=long_past_m)
