"""Near passes at equal time to goal. A robot that only waits for people to leave is no better."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drfnet_ros.evaluation.drive.loop import SETTINGS, Drive
from drfnet_ros.evaluation.drive.methods import BLIND, CONSTANT_VELOCITY, METHODS
from drfnet_ros.evaluation.figures import interval
from drfnet_ros.evaluation.reliability import curve

EXTRA_TIME = 0.15  # over driving blind
_RESAMPLES = 1000


def at_equal_time(seconds: np.ndarray, passes: np.ndarray, allowed_s: float) -> float:
    """Along a curve of rising weights, the near passes where the time first reaches the allowance.

    A method that never uses up the allowance is taken at its highest weight.
    """
    slower = np.flatnonzero(seconds >= allowed_s)
    if not len(slower):
        return float(passes[-1])
    pair = slice(max(slower[0] - 1, 0), slower[0] + 1)
    return float(np.interp(allowed_s, seconds[pair], passes[pair]))


def summarise(
    drives: Sequence[Sequence[Drive]], recordings: Sequence[str], calibration: np.ndarray
) -> dict[str, Any]:
    """The figures of some trips, each with its recording and one drive for each of `SETTINGS`."""
    sets = defaultdict(list)
    for trip, recording in zip(drives, recordings, strict=True):
        sets[Path(recording).parent.name].append(trip)
    return {
        **_compare(drives),
        "extra_time": EXTRA_TIME,
        "recordings": list(dict.fromkeys(recordings)),
        "sets": {name: _compare(own) for name, own in sets.items()} if len(sets) > 1 else {},
        "calibration": {
            name: curve(sums, "stated", "happened")
            for name, sums in zip(("by_step", "overall"), calibration, strict=True)
        },
    }


def _compare(drives: Sequence[Sequence[Drive]]) -> dict[str, Any]:
    seconds = np.array([[drive.seconds for drive in trip] for trip in drives])
    passes = np.array([[drive.near_passes for drive in trip] for trip in drives])
    stuck = np.array([[not drive.arrived for drive in trip] for trip in drives])
    # Every curve starts from the blind drive, which is a weight of 0.
    curves = {m: [i for i, s in enumerate(SETTINGS) if s.method in (BLIND, m)] for m in METHODS}

    def compared(trips: np.ndarray) -> list[float]:
        mean_s, total = seconds[trips].mean(axis=0), passes[trips].sum(axis=0)
        allowed_s = mean_s[0] * (1 + EXTRA_TIME)
        return [at_equal_time(mean_s[rows], total[rows], allowed_s) for rows in curves.values()]

    figures, baseline = compared(np.arange(len(drives))), list(METHODS).index(CONSTANT_VELOCITY)
    # Each resample takes the same trips for every method, which pairs the comparison.
    picks = np.random.default_rng(0).integers(len(drives), size=(_RESAMPLES, len(drives)))
    again = np.array([compared(trips) for trips in picks])
    defined = again[again[:, baseline] > 0]
    enough = len(drives) > 1 and len(defined) >= 0.975 * _RESAMPLES
    methods = {}
    for number, (method, rows) in enumerate(curves.items()):
        methods[method] = {
            "near_passes": figures[number],
            "near_passes_interval": interval(again[:, number]) if len(drives) > 1 else None,
            "ratio": figures[number] / figures[baseline] if figures[baseline] else None,
            "ratio_interval": interval(defined[:, number] / defined[:, baseline])
            if enough
            else None,
            "curve": {
                "weight": [SETTINGS[row].weight for row in rows],
                "extra_time": (seconds[:, rows].mean(axis=0) / seconds[:, 0].mean() - 1).tolist(),
                "near_passes": passes[:, rows].sum(axis=0).tolist(),
                "not_arrived": stuck[:, rows].sum(axis=0).tolist(),
            },
        }
    return {"drives": len(drives), "blind_seconds": float(seconds[:, 0].mean()), "methods": methods}
