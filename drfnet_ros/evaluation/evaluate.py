"""Scoring recordings: every predictor, at every moment, against the truth."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from torch import distributed
from tqdm import tqdm

from drfnet_ros.errors import DrfnetError
from drfnet_ros.evaluation import contenders
from drfnet_ros.evaluation.contenders import NETWORK, RULE, STRAIGHT, Answer, Recorded
from drfnet_ros.evaluation.metrics import KEY_STEPS, Metric, grid_metrics, path_metrics
from drfnet_ros.evaluation.protocol import Degradation, Moment, moments
from drfnet_ros.evaluation.tally import WALKING_MPS, Tally
from drfnet_ros.forecast.fields import body_radius_m
from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.grid import Window, cell_of
from drfnet_ros.forecast.predictor import Predictor
from drfnet_ros.forecast.surfaces import Ground, Surfaces
from drfnet_ros.forecast.workers import share_out
from drfnet_ros.formats.recordings import ReadOptions, open_recording
from drfnet_ros.model.device import process_share
from drfnet_ros.scene.recording import Recording
from drfnet_ros.scene.state import Snapshot

_MISSES = 6
_OCCUPANCY_SIZE_M = 128.0


@dataclass(order=True)
class Miss:
    """One of the network's worst forecasts."""

    nll: float
    recording: str = field(compare=False)
    person: str = field(compare=False)
    elapsed_s: float = field(compare=False)
    snapshot: Snapshot = field(compare=False)
    place: int = field(compare=False)
    truth_m: np.ndarray = field(compare=False)


@dataclass
class Results:
    tallies: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    misses: list[Miss] = field(default_factory=list)
    recordings: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    moments: int = 0
    pedestrians: int = 0

    def absorb(self, other: "Results") -> None:
        for name, tally in other.tallies.items():
            self.tallies[name].absorb(tally)
        self.misses = heapq.nlargest(_MISSES, self.misses + other.misses)
        for name in ("recordings", "losses", "moments", "pedestrians"):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def summary(self) -> dict[str, Any]:
        """What `--json` writes. Raises if nothing could be scored, and says what was missing."""
        if not self.moments:
            raise DrfnetError("nothing to score: the input has no frames")
        if not self.pedestrians:
            raise DrfnetError(
                f"nothing to score: there is no pedestrian in {self.moments} s of input"
            )
        if NETWORK not in self.tallies:
            raise DrfnetError(
                "nothing to score: no pedestrian's true position is known 0.2 s after a forecast."
                " Ids must last from frame to frame, with gaps of at most 0.75 s"
            )
        models = {name: tally.summary() for name, tally in self.tallies.items()}
        for name in models.keys() & {STRAIGHT, RULE}:
            models[name]["nll_behind_interval"] = self.tallies[name].difference_interval(
                self.tallies[NETWORK]
            )
        return {
            "nll_mean": models[NETWORK]["nll_mean"],
            "samples": models[NETWORK]["samples"],
            "recordings": self.recordings,
            "losses": self.losses,
            "models": models,
        }


class Evaluation:
    """`brief` scores only the network, and only on the protocol's samples."""

    def __init__(
        self, predictor: Predictor, degradation: Degradation | None = None, brief: bool = False
    ) -> None:
        self._predictor, self._degradation, self._brief = predictor, degradation, brief
        self._surfaces = Surfaces()

    def run(self, paths: Sequence[Path], options: ReadOptions) -> Results:
        """Under `torchrun`, each process takes its share of the recordings, and all get the sum."""
        rank, processes = process_share()
        own = Results()
        with tqdm(None, "scoring", unit=" s", disable=True if rank else None, leave=False) as bar:
            for path in paths[rank::processes]:
                own.absorb(self.score(open_recording(path, options), bar))
        if processes == 1:
            return own
        shares, total = [cast(Results, None)] * processes, Results()
        distributed.all_gather_object(shares, own)
        for share in shares:
            total.absorb(share)
        return total

    def score(self, recording: Recording, bar: tqdm | None = None) -> Results:
        results, first_s = Results(recordings=[recording.name]), None
        recorded = {
            f"recorded {topic}": Recorded(messages())
            for (topic, kind), messages in recording.forecasts.items()
            if kind in Recorded.KINDS
        }
        for moment in moments(recording, self._predictor.engine.memory_s, self._degradation):
            first_s = moment.snapshot.actors.stamp_s if first_s is None else first_s
            results.moments += 1
            results.pedestrians += len(moment.people)
            if bar is not None:
                bar.update()
            if moment.samples.any() if self._brief else moment.known.any():
                nll = self._score_moment(moment, recording.name, recorded, results)
                self._keep_worst(results, moment, nll, moment.snapshot.actors.stamp_s - first_s)
        results.losses = recording.losses()
        return results

    def _score_moment(
        self, moment: Moment, name: str, recorded: dict[str, Recorded], results: Results
    ) -> dict[int, float]:
        """Returns the network's mean NLL for each place."""
        snapshot, samples = moment.snapshot, moment.samples
        forecast = self._predictor.forecast(snapshot)
        if forecast.failure:
            raise DrfnetError(f"the network failed on {name}: {forecast.failure}")
        places = np.flatnonzero(samples if self._brief else moment.known.any(axis=1)).tolist()
        grounds = {
            at: self._surfaces.around(snapshot.semantic_map, forecast.xy_m[at]) for at in places
        }
        answers = {NETWORK: contenders.network_answer(forecast, grounds)}
        if not self._brief:
            answers[STRAIGHT] = contenders.straight_answer(snapshot, grounds)
            answers[RULE] = contenders.rule_answer(snapshot, grounds)
        for label, stream in recorded.items():
            if answer := stream.answer(snapshot, places):
                answers[label] = answer

        walking = np.hypot(*forecast.motion.velocity_mps.T) > WALKING_MPS
        measure = partial(_measure, moment, answers, grounds)
        measured = dict(
            zip(places, share_out(measure, places, self._predictor.threads), strict=True)
        )
        for at, by_model in measured.items():
            # A recording may lack some frames, so the network is scored on just its samples too.
            beside = {
                f"{NETWORK} beside {label}": by_model[NETWORK]
                for label in recorded.keys() & by_model
            }
            for label, (scores, path_scores) in (by_model | beside).items():
                person = f"{Path(name).name}/{moment.people[at]}"
                results.tallies[label].add(
                    scores, person, samples[at], walking[at], moment.young[at]
                )
                if path_scores is not None:
                    results.tallies[label].add_paths(path_scores)
        for label in () if self._brief else (NETWORK, STRAIGHT, RULE):
            _add_occupancy(results.tallies[label], moment, cast(Forecast, answers[label].forecast))
        return {at: float(np.nanmean(m[NETWORK][0][:, Metric.NLL])) for at, m in measured.items()}

    @staticmethod
    def _keep_worst(
        results: Results, moment: Moment, nll: dict[int, float], elapsed_s: float
    ) -> None:
        """The worst moment of each person, so that one of them does not fill the list."""
        worst = {miss.person: miss for miss in results.misses}
        for at, score in nll.items():
            person = moment.people[at]
            if moment.established[at] and moment.known[at, KEY_STEPS[1]]:
                miss = Miss(
                    score,
                    results.recordings[0],
                    person,
                    elapsed_s,
                    moment.snapshot,
                    at,
                    moment.truth_m[at],
                )
                worst[person] = max(miss, worst.get(person, miss))
        results.misses = heapq.nlargest(_MISSES, worst.values())


def _measure(
    moment: Moment, answers: dict[str, Answer], grounds: dict[int, Ground], at: int
) -> dict[str, tuple[np.ndarray, np.ndarray | None]]:
    has_roads = "road" in moment.snapshot.semantic_map.layers
    ground, measured = grounds[at] if has_roads else None, {}
    for label, answer in answers.items():
        if at in answer.places:
            path_scores = None
            if answer.paths and moment.established[at]:
                path_scores = path_metrics(answer.paths(at), moment.path_m[at], ground)
            measured[label] = (
                grid_metrics(answer.patches(at), moment.truth_m[at], ground),
                path_scores,
            )
    return measured


def _add_occupancy(tally: Tally, moment: Moment, forecast: Forecast) -> None:
    """The merged occupancy of those whose truth is known, against the cells that they touched."""
    radius_m = body_radius_m(moment.snapshot.actors.size_m[moment.snapshot.pedestrians])
    for step in KEY_STEPS:
        known = moment.known[:, step]
        if not known.any():
            continue
        window = Window.around(np.median(forecast.xy_m[known], axis=0), _OCCUPANCY_SIZE_M)
        occupied = np.zeros((window.height, window.width), bool)
        for xy_m, reach_m in zip(moment.truth_m[known, step], radius_m[known], strict=True):
            ends = cell_of([xy_m - reach_m, xy_m + reach_m]) - (window.x, window.y) + [[0], [1]]
            (left, bottom), (right, top) = ends.clip(min=0)
            occupied[bottom:top, left:right] = True
        tally.add_occupancy(forecast.only(known).planes(window, [step])[0].cpu().numpy(), occupied)
