"""Adapting to a site with no labels: the tracker shows how earlier forecasts turned out.

Once a second, a few pedestrians' forecasts are kept. When 1, 3 and 10 s have passed, each is
scored against that person's tracked position, as if its spread had been multiplied by each of a
few factors. The factor that has lately done best is applied to the forecasts that follow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from drfnet_ros.forecast.constant_velocity import constant_velocity
from drfnet_ros.forecast.fields import Batch, Field
from drfnet_ros.forecast.grid import cell_of
from drfnet_ros.forecast.kernels import rasterise
from drfnet_ros.forecast.scorecard import CHECKED_S, Scorecard
from drfnet_ros.forecast.widening import Widening
from drfnet_ros.model.config import CELL_M, HORIZONS_S, STEPS
from drfnet_ros.scene.actors import Actors
from drfnet_ros.scene.state import Snapshot

MASS_FLOOR = 1e-6  # the NLL counts a smaller mass as this
FACTORS = np.array([0.75, 1.0, 1.25, 1.6, 2.2])  # the first and the last bound the correction
_LOG_FACTORS, _UNCHANGED = np.log(FACTORS), 1
# A correction of under 10% would not be worth the time that it takes.
_CHOICES = np.r_[np.linspace(_LOG_FACTORS[0], -0.1, 4), 0, np.linspace(0.1, _LOG_FACTORS[-1], 18)]
_TRIALS = Widening(FACTORS[:, None].repeat(STEPS, axis=1))

_REMEMBERED = 500  # outcomes at each horizon
_SETTLED = 150  # outcomes at 3 s
_KEPT_AT_FIRST, _KEPT_LATER = 8, 2  # forecasts each second, before and after it has settled
_LEAST_SPAN_S = 0.95
_JUST_SEEN_S = 0.15  # a second tracker's people are never in the very newest frame
_EARLY_S, _LATE_S = 0.3, 1.0  # how far from a horizon a frame may be, to be compared with it
_TAIL_CUT = 3e-6

_MOST_PER_TRACK = 15  # however long a track lasts, it weighs no more than this many outcomes
_MOST_GAIN = 4.0  # the most NLL by which one outcome can favour a factor
# The weight of the belief that nothing needs to change. A few quiet minutes hold none of the rare
# surprises, so narrowing needs more evidence than widening.
_PRIOR_OUTCOMES = np.where(_CHOICES < 0, 60.0, 10.0)
_COVERAGE_COST = 15.0  # NLL for each squared error in the share that the 90% region holds
_MOST_NLL_LOSS = 0.01
_LEAST_TRACKS_TO_WARN, _LEAST_GAP_TO_WARN = 3, 0.1

_OUTCOME = np.dtype(
    [
        ("serial", np.int64),
        ("nll", np.float64, len(FACTORS)),
        ("in_90", np.float64, len(FACTORS)),
        ("issued_nll", np.float64),
        ("issued_in_90", np.float64),
        ("constant_velocity_nll", np.float64),
    ]
)


@dataclass
class _KeptForecast:
    """One pedestrian's forecast, before any correction, while it waits for its outcomes."""

    serial: int
    stamp_s: float
    correction: np.ndarray
    network: Field
    constant_velocity: Field
    log_factors: np.ndarray
    waits_for: list[int] = field(default_factory=lambda: list(range(len(CHECKED_S))))


class Calibration:
    """Scores a predictor's forecasts as time passes and, if `corrects`, corrects their spread."""

    def __init__(self, corrects: bool = True) -> None:
        self._corrects = corrects
        self.reset()

    def reset(self) -> None:
        """Forget every forecast and outcome."""
        self.scorecard = Scorecard()
        self._stamp_s, self._second = -math.inf, -math.inf
        self._kept: list[_KeptForecast] = []
        self._outcomes = [np.zeros(0, _OUTCOME) for _ in CHECKED_S]
        self._log_factors, self._widening = np.zeros(len(CHECKED_S)), Widening(np.ones(STEPS))

    def adapt(self, snapshot: Snapshot, batches: Sequence[Batch]) -> list[Batch]:
        """The network's forecasts for a snapshot, with their spread corrected in place.

        Each batch is some indices into `snapshot.pedestrians`, and their distributions.
        """
        stamp_s = snapshot.actors.stamp_s
        if stamp_s < self._stamp_s:
            self.reset()
        self._stamp_s = stamp_s
        # As in `evaluate`, only the first frame of each second counts, so both give one result.
        if (second := math.floor(stamp_s + 1e-6)) > self._second:
            self._second = second
            if self._score_kept(snapshot.actors):
                if self._corrects:
                    self._log_factors = best_log_factors(self._outcomes)
                    by_step = np.interp(HORIZONS_S, CHECKED_S, self._log_factors)
                    self._widening = Widening(np.exp(by_step))
                self.scorecard = _scorecard(self._outcomes, self._log_factors)
            self._keep_some(snapshot, batches)
        if self._log_factors.any():
            for _, distributions in batches:
                self._widening.apply(distributions)
        return list(batches)

    def _keep_some(self, snapshot: Snapshot, batches: Sequence[Batch]) -> None:
        """Keep the forecasts of a few pedestrians, at random, whose tracks are established."""
        actors, motion, rows = snapshot.actors, snapshot.actors.motion, snapshot.pedestrians
        usable = ((motion.unseen_s <= _JUST_SEEN_S) & (motion.span_s >= _LEAST_SPAN_S))[rows]
        count = _KEPT_AT_FIRST if len(self._outcomes[1]) < _SETTLED else _KEPT_LATER
        rng = np.random.default_rng(abs(int(self._second)))
        chosen = np.zeros(len(rows), bool)
        chosen[rng.permutation(np.flatnonzero(usable))[:count]] = True
        for indices, distributions in batches:
            for at in np.flatnonzero(chosen[indices])[:, None]:
                row, network = rows[indices[at]], distributions.rows(at).on_host()
                baseline = constant_velocity(motion[row], network.radius * CELL_M)
                self._kept.append(
                    _KeptForecast(
                        actors.serials[row].item(),
                        actors.stamp_s,
                        actors.correction,
                        network,
                        baseline,
                        self._log_factors,
                    )
                )

    def _score_kept(self, actors: Actors) -> bool:
        """Score the kept forecasts that have reached a checked horizon. Returns whether any had."""
        seen = np.flatnonzero(actors.motion.unseen_s <= _JUST_SEEN_S)
        row_of = dict(zip(actors.serials[seen].tolist(), seen.tolist(), strict=True))
        found: list[list[tuple[Any, ...]]] = [[] for _ in CHECKED_S]
        for kept in self._kept:
            elapsed_s = actors.stamp_s - kept.stamp_s
            while kept.waits_for and elapsed_s >= CHECKED_S[kept.waits_for[0]] - _EARLY_S:
                horizon = kept.waits_for.pop(0)
                if elapsed_s < CHECKED_S[horizon] + _LATE_S and kept.serial in row_of:
                    found[horizon].append(_outcome(kept, horizon, actors, row_of[kept.serial]))
        self._kept = [kept for kept in self._kept if kept.waits_for]
        self._outcomes = [
            np.concatenate([old, np.array(new, _OUTCOME)])[-_REMEMBERED:]
            for old, new in zip(self._outcomes, found, strict=True)
        ]
        return any(found)


def _outcome(kept: _KeptForecast, horizon: int, actors: Actors, row: int) -> tuple[Any, ...]:
    """One row of `_OUTCOME`, for a kept forecast whose pedestrian is now in that row."""
    elapsed_s = actors.stamp_s - kept.stamp_s
    step = int(np.abs(HORIZONS_S - elapsed_s).argmin())
    xy_m = actors.motion.xy_m[row] + actors.motion.velocity_mps[row] * (
        HORIZONS_S[step] - elapsed_s
    )
    # Localisation may have moved the map since, so go back to the map that the forecast was in.
    cell = cell_of((kept.correction @ np.linalg.solve(actors.correction, [*xy_m, 1]))[:2])
    trials = kept.network.rows(np.zeros(len(FACTORS), np.int64))
    _TRIALS.apply(trials)
    nll, in_90 = np.transpose([_score(trials, at, step, cell) for at in range(len(FACTORS))])
    issued = (np.interp(kept.log_factors[horizon], _LOG_FACTORS, one) for one in (nll, in_90))
    return kept.serial, nll, in_90, *issued, _score(kept.constant_velocity, 0, step, cell)[0]


def _score(forecasts: Field, who: int, step: int, cell: np.ndarray) -> tuple[float, float]:
    """The NLL of a cell under one pedestrian's forecast, and how far it is in the 90% region."""
    boxes, masses = rasterise.patches(forecasts, who, np.array([step]), _TAIL_CUT)
    left, bottom, width, height = boxes[0].tolist()
    column, row = int(cell[0]) - left, int(cell[1]) - bottom
    own = masses[row * width + column] if 0 <= column < width and 0 <= row < height else 0
    if own <= MASS_FLOOR:
        return -math.log(MASS_FLOOR), 0.0
    return -math.log(own), min(max((0.9 - float(masses @ (masses > own))) / own, 0), 1)


def _by_track(outcomes: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each track's mean of some values (outcomes, columns), and the weight that it is given."""
    _, track, counts = np.unique(outcomes["serial"], return_inverse=True, return_counts=True)
    sums = np.stack([np.bincount(track, column) for column in values.T], axis=1)
    return sums / counts[:, None], np.minimum(counts, _MOST_PER_TRACK)


def best_log_factors(outcomes: Sequence[np.ndarray]) -> np.ndarray:
    """For each checked horizon, the log of the factor to apply."""
    best = [0.0]
    for known in outcomes:
        # Longer horizons are scored later, so until then they borrow from the one before.
        best.append(_best_log_factor(known, expected=0.7 * max(best[-1], 0)))
    return np.array(best[1:])


def _best_log_factor(outcomes: np.ndarray, expected: float) -> float:
    """The factor that best trades NLL against a true 90% region, of those that cost no NLL."""
    if len(np.unique(outcomes["serial"])) < 2:
        return expected
    losses = (outcomes["nll"] - outcomes["nll"][:, _UNCHANGED, None]).clip(-_MOST_GAIN, _MOST_GAIN)
    means, weights = _by_track(outcomes, np.hstack([losses, outcomes["in_90"]]))
    # The track that pulls hardest is left out, so that no single track can cause a change.
    weights[(weights * means[:, : len(FACTORS)].min(axis=1)).argmin()] = 0
    loss, in_90 = (weights @ means / weights.sum()).reshape(2, -1) @ _interpolation()
    cost = loss + _COVERAGE_COST * (in_90 - 0.9) ** 2
    cost += _PRIOR_OUTCOMES / weights.sum() * (_CHOICES - expected) ** 2
    return float(_CHOICES[np.where(loss <= _MOST_NLL_LOSS, cost, np.inf).argmin()])


@cache
def _interpolation() -> np.ndarray:
    """The matrix that interpolates values at `FACTORS` to `_CHOICES`, with a corner at 1."""
    units = np.eye(len(FACTORS))
    narrowed = np.array([np.interp(_CHOICES, _LOG_FACTORS, unit) for unit in units])
    cubics = np.linalg.solve(np.vander(_LOG_FACTORS[_UNCHANGED:]), units[_UNCHANGED:])
    return np.where(_CHOICES > 0, (np.vander(_CHOICES, len(cubics)) @ cubics).T, narrowed)


def _scorecard(outcomes: Sequence[np.ndarray], log_factors: np.ndarray) -> Scorecard:
    scored, together = [known for known in outcomes if len(known)], np.concatenate(outcomes)
    nll, baseline = (
        float(np.mean([known[name].mean() for known in scored]))
        for name in ("issued_nll", "constant_velocity_nll")
    )
    gap = together["issued_nll"] - together["constant_velocity_nll"]
    gaps = _by_track(together, gap[:, None])[0]
    worse = (
        len(gaps) >= _LEAST_TRACKS_TO_WARN
        and len(scored) == len(outcomes)
        and nll - baseline > _LEAST_GAP_TO_WARN
        and gaps.mean() > 2 * gaps.std(ddof=1) / math.sqrt(len(gaps))
    )
    return Scorecard(
        len(together),
        nll,
        baseline,
        tuple(float(k["issued_in_90"].mean()) if len(k) else math.nan for k in outcomes),
        tuple(np.exp(log_factors).tolist()),
        bool(worse),
    )
