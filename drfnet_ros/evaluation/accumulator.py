"""Running sums of one predictor's scores. They grow by only a few numbers for each track."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from drfnet_ros.evaluation.figures import interval, plain
from drfnet_ros.evaluation.metrics import (
    MIDDLE_STEPS,
    Metric,
    expected_calibration_error,
)
from drfnet_ros.evaluation.occupancy import OccupancyScores
from drfnet_ros.evaluation.path_metrics import PathMetric
from drfnet_ros.evaluation.protocol import KEY_STEPS
from drfnet_ros.evaluation.reliability import BINS, binned, curve
from drfnet_ros.evaluation.verdict import Comparison, compare
from drfnet_ros.model.config import HORIZONS_S, STEPS

GROUPS = ("protocol", "walking", "standing", "every_track", "new_tracks", "near_robot", "hidden")
_REPLICATES = 400

Track = tuple[str, str]  # a recording's name, and a person's id in it

# A figure's name, its metric, and the steps that it is a mean over.
_KEYS = {f"{HORIZONS_S[step]:.0f}s": step for step in KEY_STEPS}
FIGURES: dict[str, tuple[Metric, int | np.ndarray]] = {
    "nll_mean": (Metric.NLL, np.arange(STEPS)),
    **{f"nll_{name}": (Metric.NLL, step) for name, step in _KEYS.items()},
    "ade_m": (Metric.DISTANCE, MIDDLE_STEPS),
    **{f"fde_{name}_m": (Metric.DISTANCE, step) for name, step in _KEYS.items()},
    "mass_accuracy": (Metric.ACCURACY, MIDDLE_STEPS),
    "safety_recall": (Metric.RECALL, MIDDLE_STEPS),
    **{
        f"{metric.name.lower()}_{name}": (metric, step)
        for metric in (Metric.IN_50, Metric.IN_90, Metric.IN_99, *list(Metric)[Metric.ENTROPY :])
        for name, step in _KEYS.items()
    },
}
_USED = np.zeros((len(FIGURES), STEPS, len(Metric)))
for _row, (_metric, _steps) in zip(_USED, FIGURES.values(), strict=True):
    _row[_steps, _metric] = 1
_SELECT = _USED.reshape(len(FIGURES), -1).T  # sums flattened scores into figures
_TRACK_FIGURES = ("nll_mean", *(f"in_90_{name}" for name in _KEYS))
_TRACK_COLUMNS = [list(FIGURES).index(name) for name in _TRACK_FIGURES]


@lru_cache(maxsize=1024)
def _resampling(track: Track) -> np.ndarray:
    """How often each bootstrap replicate draws a track: Poisson, so that it can stream."""
    seed = hashlib.sha256(repr(track).encode(errors="replace")).digest()
    return np.random.default_rng(int.from_bytes(seed[:8], "big")).poisson(1, _REPLICATES)


def _summable(values: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    return np.stack([np.where(known, values, 0), known])


def _ratio(sums: np.ndarray) -> np.ndarray:
    return np.divide(sums[0], sums[1], np.full(sums[0].shape, np.nan), where=sums[1] > 0)


class Accumulator:
    """Arrays whose first axis has length 2 hold sums, and the counts behind them."""

    def __init__(self) -> None:
        self.by_group = np.zeros((2, len(GROUPS), STEPS * len(Metric)))
        self.replicates = np.zeros((2, len(FIGURES), _REPLICATES))
        self.paths = np.zeros((2, len(PathMetric)))
        self.likeliest_path = np.zeros((2, 1))
        self.top_cell = np.zeros((3, BINS))
        self.occupancy_losses, self.occupancy_reliability = OccupancyScores.zeros()
        self.by_track: dict[Track, np.ndarray] = defaultdict(
            partial(np.zeros, (2, len(_TRACK_FIGURES)))
        )

    def add(
        self, scores: np.ndarray, tracks: list[Track], groups: Mapping[str, np.ndarray]
    ) -> None:
        """Add n pedestrians' `grid_metrics`, given who (n,) is in each of `GROUPS`."""
        sums = _summable(scores.reshape(len(tracks), -1))
        self.by_group += np.array([groups[name] for name in GROUPS], float) @ sums
        figures = sums @ _SELECT
        for at in np.flatnonzero(groups["every_track"]).tolist():
            self.by_track[tracks[at]] += figures[:, at, _TRACK_COLUMNS]
        if len(samples := np.flatnonzero(groups["protocol"])):
            draws = np.array([_resampling(tracks[at]) for at in samples], float)
            self.replicates += figures[:, samples].swapaxes(1, 2) @ draws
            middle = scores[samples][:, MIDDLE_STEPS]
            self.top_cell += binned(middle[..., Metric.CONFIDENCE], middle[..., Metric.HIT])

    def add_paths(self, scores: np.ndarray) -> None:
        """Add `path_metrics` (n, metrics)."""
        self.paths += _summable(scores).sum(axis=1)

    def add_likeliest_paths(self, errors_m: np.ndarray) -> None:
        """Add `likeliest_path_ade_m` (n,)."""
        self.likeliest_path[:, 0] += _summable(errors_m).sum(axis=1)

    def add_occupancy(self, scores: OccupancyScores) -> None:
        self.occupancy_losses += scores.losses
        self.occupancy_reliability += scores.reliability

    def absorb(self, other: "Accumulator") -> None:
        for name, sums in vars(self).items():
            if isinstance(sums, np.ndarray):
                sums += getattr(other, name)
        for track, sums in other.by_track.items():
            self.by_track[track] += sums

    def difference_interval(
        self, other: "Accumulator", figure: str = "nll_mean"
    ) -> list[float | None]:
        """On the protocol's samples, the 95% interval of this one's figure minus the other's."""
        at = list(FIGURES).index(figure)
        return interval(_ratio(self.replicates[:, at]) - _ratio(other.replicates[:, at]))

    def gain_over(self, other: "Accumulator") -> Comparison:
        """How much lower this one's NLL is, on every track. Both must have scored the same ones."""
        own = np.array([sums[:, 0] for sums in self.by_track.values()])
        others = np.array([other.by_track[track][0, 0] for track in self.by_track])
        return compare(others - own[:, 0], own[:, 1])

    def by_recording(self) -> dict[str, dict[str, Any]]:
        """For each recording, its number of tracks and the main figures on all of them."""
        found = defaultdict(list)
        for (recording, _), sums in self.by_track.items():
            found[recording].append(sums)
        return {
            recording: {"tracks": len(sums)}
            | dict(zip(_TRACK_FIGURES, plain(_ratio(np.sum(sums, axis=0))), strict=True))
            for recording, sums in found.items()
        }

    def summary(self) -> dict[str, Any]:
        groups = {name: _group(self.by_group[:, at]) for at, name in enumerate(GROUPS)}
        names = [metric.name.lower() for metric in PathMetric]
        paths = dict(zip(names, plain(_ratio(self.paths)), strict=True))
        paths["entries"] = int(self.paths[1, PathMetric.ENTRY_RECALL])
        paths["non_entries"] = int(self.paths[1, PathMetric.FALSE_ALARM])
        occupancy = {
            f"{name}_{key}": plain(_ratio(losses[[column, 2], None])[0])
            for column, name in enumerate(("log_loss", "brier"))
            for key, losses in zip(_KEYS, self.occupancy_losses, strict=True)
        }
        return {
            **groups.pop("protocol"),
            "intervals": dict(zip(FIGURES, map(interval, _ratio(self.replicates)), strict=True)),
            "calibration_error": plain(expected_calibration_error(*self.top_cell)),
            "top_cell_reliability": curve(self.top_cell, "predicted", "observed"),
            "occupancy_reliability": curve(self.occupancy_reliability, "predicted", "observed"),
            "occupancy": occupancy,
            "paths": paths,
            "likeliest_path_ade_6s": plain(_ratio(self.likeliest_path)[0]),
            **groups,
            "by_recording": self.by_recording(),
        }


def _group(sums: np.ndarray) -> dict[str, Any]:
    figures = dict(zip(FIGURES, plain(_ratio(sums @ _SELECT)), strict=True))
    sums = sums.reshape(2, STEPS, len(Metric))
    by_horizon = {"samples": sums[1, :, Metric.NLL].astype(int).tolist()}
    for metric in (Metric.NLL, Metric.DISTANCE, Metric.IN_90):
        by_horizon[metric.name.lower()] = plain(_ratio(sums[..., metric]))
    return {"samples": max(by_horizon["samples"]), **figures, "by_horizon": by_horizon}
