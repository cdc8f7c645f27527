"""One frame's work, stage by stage, from the tracker's bytes to the outputs' bytes."""

import resource
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from drfnet_ros.forecast.backends.eager import EagerBackend
from drfnet_ros.forecast.backends.paper import PaperBackend
from drfnet_ros.forecast.inputs import FeatureBuilder
from drfnet_ros.forecast.kernels.codes import to_percent
from drfnet_ros.forecast.predictor import Predictor
from drfnet_ros.forecast.walls import add_walls
from drfnet_ros.messages import wire
from drfnet_ros.messages.forecasts import begin_forecast_message, grid_message
from drfnet_ros.messages.objects import objects_message, read_report
from drfnet_ros.messages.report import Source
from drfnet_ros.messages.wire import Message
from drfnet_ros.model.checkpoint import load_checkpoint
from drfnet_ros.model.config import PRESETS
from drfnet_ros.model.network import build_network
from drfnet_ros.runtime.autoware import planner_objects
from drfnet_ros.runtime.grids import OCCUPANCY, GridOutputs
from drfnet_ros.scene.objects import Objects
from drfnet_ros.scene.semantic_map import SemanticMap
from drfnet_ros.scene.state import SceneState
from drfnet_ros.tools.benchmark.load import WARM_UP_FRAMES, Load, autoware_message

STAGES = (
    "decode",
    "history",
    "features",
    "raster",
    "backbone",
    "flow",
    "walls",
    "resampling",
    "encode",
)
_UNCOUNTED = 3  # frames


class _Clock:
    def __init__(self, device: str) -> None:
        self._wait = torch.cuda.synchronize if device != "cpu" else lambda: None

    def __call__(self) -> float:
        self._wait()
        return time.perf_counter()


@contextmanager
def _timing(module: Any, spent_s: dict[str, float], name: str, clock: _Clock) -> Iterator[None]:
    def add(sign: int) -> None:
        spent_s[name] += sign * clock()

    with (
        module.register_forward_pre_hook(lambda *_: add(-1)),
        module.register_forward_hook(lambda *_: add(1)),
    ):
        yield


def _network_shares(predictor: Predictor, clock: _Clock) -> dict[str, float]:
    """How the network's time divides. It is run in plain torch, where its parts can be timed."""
    network, spent_s = load_checkpoint(predictor.name).network, defaultdict[str, float](float)
    eager = PaperBackend if network.config.backbone == "resnet18" else EagerBackend
    features = predictor.features.build(predictor.state.snapshot())
    indices = np.arange(min(len(features.inputs.own_row), predictor.backend.largest_batch))
    job = partial(eager(network, predictor.device).run, features, indices)
    job()
    with _timing(network, spent_s, "network", clock), _timing(network.head, spent_s, "flow", clock):
        start_s = clock()
        for _ in range(3):
            job()
        total_s = clock() - start_s
    network_s, flow_s = spent_s["network"], spent_s["flow"]
    parts_s = {"raster": total_s - network_s, "backbone": network_s - flow_s, "flow": flow_s}
    return {name: part_s / total_s for name, part_s in parts_s.items()}


def _timed_frames(
    predictor: Predictor, semantic_map: SemanticMap, load: Load, frames: int
) -> Iterator[tuple[Objects, Message]]:
    """The frames to time and their headers, after a past that the predictor observes."""
    predictor.reset()
    predictor.set_map(semantic_map)
    for number, frame in enumerate(load.recording(semantic_map, WARM_UP_FRAMES + frames).frames()):
        if number < WARM_UP_FRAMES - _UNCOUNTED:
            predictor.observe(frame.objects)
        else:
            yield frame.objects, wire.header(round(frame.objects.stamp_s * 1e9), "map")


def time_autoware(
    predictor: Predictor, semantic_map: SemanticMap, load: Load, frames: int
) -> float:
    """Median milliseconds from `TrackedObjects` to `PredictedObjects`, with no grid."""
    times_s = []
    for objects, header in _timed_frames(predictor, semantic_map, load, frames):
        raw, start_s = wire.encode(autoware_message(objects, header)), time.perf_counter()
        report = read_report(raw, wire.AUTOWARE_OBJECTS)
        predictor.observe(report.objects(np.eye(4)))
        forecast = predictor.predict().by_network("the load")
        planner_objects(forecast, [Source(report, np.eye(4))]).message(header)
        times_s.append(time.perf_counter() - start_s)
    return float(np.median(times_s[_UNCOUNTED:])) * 1e3


def time_load(
    predictor: Predictor, semantic_map: SemanticMap, load: Load, frames: int
) -> dict[str, Any]:
    autoware_ms = time_autoware(predictor, semantic_map, load, frames)
    clock, grids, rows = _Clock(predictor.device), GridOutputs(), []
    for given, header in _timed_frames(predictor, semantic_map, load, frames):
        raw = wire.encode(objects_message(given, "map", wire.nanoseconds(header.stamp)))
        marks = [clock()]
        objects = read_report(raw, wire.TRACKED_OBJECTS).objects(np.eye(4))
        marks.append(clock())
        predictor.observe(objects)
        snapshot = predictor.state.snapshot()
        marks.append(clock())
        predictor.features.build(snapshot)
        marks.append(clock())
        forecast = predictor.forecast(snapshot).by_network("the load")
        marks.append(clock())
        window = grids.window(forecast)
        occupancy = forecast.rasterise(window)
        occupancy.complete()
        marks.append(clock())
        peak = to_percent(occupancy.peak(grids.percent_grids[OCCUPANCY]))
        wire.encode(grid_message(peak, window, header))
        size = len(wire.encode(begin_forecast_message(forecast, occupancy, header)()))
        rows.append(np.diff([*marks, clock()]) * 1e3)
    times_ms = np.array(rows[_UNCOUNTED:])
    decode, history, features, network, resampling, encode = np.median(times_ms, axis=0)
    features_of_last, start_s = predictor.features.build(snapshot), clock()
    add_walls(list(forecast.fields), features_of_last, predictor.threads)
    walls = (clock() - start_s) * 1e3
    parts = [share * (network - walls) for share in _network_shares(predictor, clock).values()]
    stages = decode, history, features, *parts, walls, resampling, encode
    return {
        "pedestrians": load.pedestrians,
        "vehicles": load.vehicles,
        "stages_ms": dict(zip(STAGES, stages, strict=True)),
        # What stays on the CPU when a GPU runs the network, at most.
        "host_ms": history + features + walls + encode,
        "median_ms": np.median(times_ms.sum(axis=1)),
        "p95_ms": np.percentile(times_ms.sum(axis=1), 95),
        "p95_from_objects_ms": np.percentile(times_ms[:, 1:].sum(axis=1), 95),
        "autoware_median_ms": autoware_ms,
        "forecast_kb": size / 1e3,
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def time_paper(predictor: Predictor, semantic_map: SemanticMap) -> float:
    """Milliseconds for one pedestrian, raster included. Random weights take as long as trained."""
    backend = PaperBackend(build_network(PRESETS["paper"]).eval(), predictor.device)
    state, clock, times_s = SceneState(semantic_map, backend.memory_s), _Clock(predictor.device), []
    for frame in Load(8).recording(semantic_map, 60).frames():
        state.observe_frame(frame)
    features = FeatureBuilder(trajectory_memory=False).build(state.snapshot())
    for index in range(8 if predictor.device != "cpu" else 2):
        start_s = clock()
        backend.run(features, np.array([index]))
        times_s.append(clock() - start_s)
    return min(times_s) * 1e3


def run_stages(
    predictor: Predictor, semantic_map: SemanticMap, loads: Sequence[Load], frames: int, paper: bool
) -> dict[str, Any]:
    on_gpu = predictor.device != "cpu"
    results: dict[str, Any] = {
        "device": torch.cuda.get_device_name(predictor.device) if on_gpu else "cpu",
        "threads": predictor.threads,
        "loads": [time_load(predictor, semantic_map, load, frames) for load in loads],
    }
    if on_gpu:
        results["peak_device_memory_mb"] = torch.cuda.max_memory_reserved(predictor.device) / 2**20
    if paper:
        at_200 = [
            row for row in results["loads"] if (row["pedestrians"], row["vehicles"]) == (200, 0)
        ]
        ours = at_200[0] if at_200 else time_load(predictor, semantic_map, Load(200), frames)
        paper_ms = results["paper_ms_per_pedestrian"] = time_paper(predictor, semantic_map)
        results["paper_pedestrians_at_10_hz"] = 100 / paper_ms
        results["speedup_over_paper"] = paper_ms / (ours["median_ms"] / 200)
    return results
