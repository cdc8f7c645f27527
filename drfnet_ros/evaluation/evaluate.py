"""Scoring recordings: every predictor, at every evaluation frame, against the truth."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from drfnet_ros.evaluation import baselines, processes
from drfnet_ros.evaluation.baselines import (
    NETWORK,
    RIVAL,
    RULE,
    STRAIGHT,
    Answer,
    Recorded,
    Spreads,
)
from drfnet_ros.evaluation.degradation import Degradation
from drfnet_ros.evaluation.fit_baselines import (
    EXAMPLES,
    MOST_SECONDS_EACH,
    examples_in,
    examples_of,
    fit_spreads,
)
from drfnet_ros.evaluation.metrics import Metric
from drfnet_ros.evaluation.occupancy import TrueOccupancy
from drfnet_ros.evaluation.path_metrics import likeliest_path_ade_m, path_metrics
from drfnet_ros.evaluation.protocol import KEY_STEPS, EvaluationFrame, evaluation_frames
from drfnet_ros.evaluation.results import Miss, Results, beside
from drfnet_ros.forecast.constant_velocity import speed_mps
from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.predictor import Predictor
from drfnet_ros.forecast.surfaces import Ground, ground_around
from drfnet_ros.forecast.threads import share_out
from drfnet_ros.process import limit_threads
from drfnet_ros.recordings.sources import ReadOptions, open_recording
from drfnet_ros.scene.recording import Recording

WALKING_MPS = 0.3
NEAR_ROBOT_M = 10.0
# The memory for frames that are held while the baselines are fitted, in units of one actor's.
_MOST_HELD, _FRAME_SIZE, _MAP_SIZE = 9000, 10, 500


class Evaluation:
    """Scores a predictor beside the baselines.

    Args:
        predictor: It is reset at the start of each recording.
        degradation: Faults to add to the input.
        brief: Score only the networks' grids, and only on the protocol's samples.
        rival: A second predictor, to score on the same samples.
        keeps_misses: Keep the network's worst forecasts, for a report.
    """

    def __init__(
        self,
        predictor: Predictor,
        degradation: Degradation | None = None,
        brief: bool = False,
        rival: Predictor | None = None,
        keeps_misses: bool = False,
    ) -> None:
        self._degradation, self._spreads = degradation or Degradation(), Spreads()
        self._brief, self._keeps_misses = brief, keeps_misses
        self._networks = {NETWORK: predictor} | ({RIVAL: rival} if rival else {})
        if rival:
            rival.share_features(predictor)

    def run(
        self,
        paths: Sequence[Path],
        options: ReadOptions,
        jobs: int = 1,
        fit_to: Sequence[Path] = (),
    ) -> Results:
        """Score recordings, after fitting the baselines to `fit_to` or else to those recordings.

        They are shared among `jobs` processes, and among those that `torchrun` started. None is
        split, because each forecast depends on how the earlier ones turned out.
        """
        rank, ranks = processes.rank_and_count()
        own, total = paths[rank::ranks], Results()
        if not self._brief and (fit_to or len(paths) > 1):
            self._spreads = fit_spreads(examples_of(fit_to or paths, options, self._degradation))
        with tqdm(None, "scoring", unit=" s", disable=True if rank else None, leave=False) as bar:
            if min(jobs, len(own)) > 1 and self._networks[NETWORK].device == "cpu":
                job = partial(self._score_in_worker, options)
                with processes.forked_map(job, own, min(jobs, len(own))) as scored:
                    for results in scored:
                        total.absorb(results)
                        bar.update(results.frames)
            else:
                fits = not self._brief and not fit_to and len(paths) == 1
                for path in own:
                    total.absorb(self.score(open_recording(path, options), bar, fits))
        first, *others = processes.gather(total)
        for results in others:
            if results.recordings:
                first.absorb(results)
        return first

    def _score_in_worker(self, options: ReadOptions, path: Path) -> Results:
        limit_threads(1)
        for predictor in self._networks.values():
            predictor.threads = 1
        return self.score(open_recording(path, options))

    def score(self, recording: Recording, bar: tqdm | None = None, fits: bool = False) -> Results:
        """Score one recording. If `fits`, the baselines are first fitted to it."""
        memory_s, first_s = max(one.memory_s for one in self._networks.values()), math.nan
        hidden_s = self._networks[NETWORK].hidden_s
        frames = evaluation_frames(recording, memory_s, self._degradation, hidden_s)
        if fits:
            frames = self._fit_to_start(recording, frames)
        weights = {
            label: {"name": str(one.name), "licence": one.licence}
            for label, one in self._networks.items()
        }
        results = Results(recordings=[recording.name], weights=weights, spreads=self._spreads)
        recorded = {
            f"recorded {topic}": Recorded(messages())
            for (topic, message_type), messages in recording.forecasts.items()
            if message_type in Recorded.MESSAGE_TYPES and not self._brief
        }
        for frame in frames:
            if not results.frames:
                first_s = frame.snapshot.actors.stamp_s
            if not results.frames or self._degradation.past_frames:
                for predictor in self._networks.values():
                    predictor.reset()
            results.frames += 1
            results.pedestrians += len(frame.people)
            forecasts = self._forecast(frame, recording.name)
            nll = self._score_frame(frame, forecasts, recorded, results)
            if self._keeps_misses:
                results.keep_worst(_misses(frame, forecasts[NETWORK], nll, recording.name, first_s))
            if bar is not None:
                bar.update()
        results.losses = recording.losses()
        return results

    def _fit_to_start(
        self, recording: Recording, frames: Iterator[EvaluationFrame]
    ) -> Iterator[EvaluationFrame]:
        """Fit the baselines, and return all the frames. A busy recording is read only once."""
        start: list[EvaluationFrame] = []
        size = 0
        for frame in frames:
            new_map = (
                bool(start) and frame.snapshot.semantic_map is not start[-1].snapshot.semantic_map
            )
            size += len(frame.snapshot.actors.ids) + _FRAME_SIZE + _MAP_SIZE * new_map
            start.append(frame)
            if size > _MOST_HELD:
                break
        examples = examples_in(start)
        if len(examples) < EXAMPLES and size > _MOST_HELD:
            again = evaluation_frames(recording, degradation=self._degradation)
            examples = examples_in(islice(again, MOST_SECONDS_EACH))
        self._spreads = fit_spreads(examples)
        return chain(start, frames)

    def _forecast(self, frame: EvaluationFrame, recording: str) -> dict[str, Forecast]:
        """Even a frame with nothing to score is forecast, so that the predictor adapts as live."""
        return {
            label: one.forecast(frame.snapshot).by_network(f"{recording}, with {one.name}")
            for label, one in self._networks.items()
        }

    def _score_frame(
        self,
        frame: EvaluationFrame,
        forecasts: dict[str, Forecast],
        recorded: dict[str, Recorded],
        results: Results,
    ) -> dict[int, np.ndarray]:
        """Add one frame to the results. Returns the network's `grid_metrics`, by pedestrian."""
        snapshot, network = frame.snapshot, forecasts[NETWORK]
        indices = np.flatnonzero(frame.samples if self._brief else frame.known.any(axis=1)).tolist()
        traced = [] if self._brief else [index for index in indices if frame.established[index]]
        answers = {
            label: baselines.network_answer(one, indices, traced)
            for label, one in forecasts.items()
        }
        if not self._brief and len(network.ids):
            answers[STRAIGHT] = baselines.straight_answer(snapshot, indices, self._spreads)
            answers[RULE] = baselines.rule_answer(snapshot, answers[STRAIGHT], self._spreads)
        for label, stream in recorded.items():
            if answer := stream.answer(snapshot, indices, self._spreads):
                answers[label] = answer

        has_roads = "road" in snapshot.semantic_map.layers
        roads = {
            index: ground_around(snapshot.semantic_map, network.xy_m[index]) if has_roads else None
            for index in indices
        }
        scores = _measure(frame, answers, roads, network.threads)
        if RULE in scores:
            scores[RULE] = scores[STRAIGHT] | scores[RULE]
        # A bag may lack some forecasts, so the network is also scored on just those it has.
        for label in [label for label in recorded if label in scores]:
            scores[beside(label)] = {index: scores[NETWORK][index] for index in scores[label]}
        _accumulate(frame, scores, results)
        if not self._brief:
            _add_occupancy(frame, answers, results)
            samples = np.flatnonzero(frame.samples)
            for label, forecast in forecasts.items() if len(samples) else ():
                errors_m = likeliest_path_ade_m(forecast, samples, frame.truth_m[samples])
                results.accumulators[label].add_likeliest_paths(errors_m)
        return {index: grid for index, (grid, _) in scores[NETWORK].items()}


# For each pedestrian, `grid_metrics` and, if they have paths, `path_metrics`.
_Scores = dict[int, tuple[np.ndarray, np.ndarray | None]]


def _measure(
    frame: EvaluationFrame,
    answers: dict[str, Answer],
    roads: dict[int, Ground | None],
    threads: int,
) -> dict[str, _Scores]:
    def measure(task: tuple[str, int]) -> tuple[np.ndarray, np.ndarray | None]:
        answer, index = answers[task[0]], task[1]
        grid = answer.score(index, frame.truth_m[index], roads[index])
        if index not in answer.paths or not frame.established[index]:
            return grid, None
        return grid, path_metrics(answer.paths[index], frame.path_m[index], roads[index])

    tasks = [
        (label, at) for label, answer in answers.items() for at in roads if at in answer.indices
    ]
    scores: dict[str, _Scores] = {label: {} for label in answers}
    for (label, index), measured in zip(tasks, share_out(measure, tasks, threads), strict=True):
        scores[label][index] = measured
    return scores


def _groups(frame: EvaluationFrame) -> dict[str, np.ndarray]:
    """Which pedestrians (n,) are in each of the accumulator's groups."""
    snapshot, seen = frame.snapshot, ~frame.hidden
    motion = snapshot.actors.motion[snapshot.pedestrians]
    walking = speed_mps(motion) > WALKING_MPS
    robot_m = snapshot.robot.xy_m if snapshot.robot else np.full(2, np.inf)
    return {
        "protocol": frame.samples,
        "walking": frame.samples & walking,
        "standing": frame.samples & ~walking,
        "every_track": seen,
        "new_tracks": seen & frame.young,
        "near_robot": seen & (np.hypot(*(motion.xy_m - robot_m).T) <= NEAR_ROBOT_M),
        "hidden": frame.hidden,
    }


def _accumulate(frame: EvaluationFrame, scores: dict[str, _Scores], results: Results) -> None:
    groups, recording = _groups(frame), results.recordings[0]
    for label, by_index in scores.items():
        if indices := list(by_index):
            accumulator = results.accumulators[label]
            accumulator.add(
                np.array([grid for grid, _ in by_index.values()]),
                [(recording, frame.people[index]) for index in indices],
                {name: members[indices] for name, members in groups.items()},
            )
            if paths := [paths for _, paths in by_index.values() if paths is not None]:
                accumulator.add_paths(np.array(paths))


def _add_occupancy(frame: EvaluationFrame, answers: dict[str, Answer], results: Results) -> None:
    truth = TrueOccupancy(frame)
    forecasts = {label: one.forecast for label, one in answers.items() if one.forecast is not None}
    # With nobody to forecast, the baselines miss the same people as the network does.
    forecasts |= {label: forecasts[NETWORK] for label in (STRAIGHT, RULE) if label not in answers}
    distinct = list(dict.fromkeys(forecasts.values()))
    scored = share_out(truth.score, distinct, forecasts[NETWORK].threads)
    for label, forecast in forecasts.items():
        results.accumulators[label].add_occupancy(scored[distinct.index(forecast)])


def _misses(
    frame: EvaluationFrame,
    forecast: Forecast,
    scores: dict[int, np.ndarray],
    recording: str,
    first_s: float,
) -> list[Miss]:
    """The frame's forecasts that could be listed as misses: those with 3 s of known future."""
    misses = []
    for index, grid in scores.items():
        if frame.established[index] and frame.known[index, KEY_STEPS[1]]:
            field, row = forecast.field_of(forecast.ids[index])
            misses.append(
                Miss(
                    float(np.nanmean(grid[:, Metric.NLL])),
                    (recording, frame.people[index]),
                    forecast.stamp_s - first_s,
                    frame.snapshot,
                    index,
                    field.rows(np.array([row])),
                    frame.truth_m[index],
                )
            )
    return misses
