"""One frame through every output, so that the first real one pays for no compiling or loading."""

from dataclasses import replace

import numpy as np

from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.predictor import Predictor
from drfnet_ros.messages import wire
from drfnet_ros.messages.objects import objects_message, read_report
from drfnet_ros.messages.report import Source
from drfnet_ros.runtime.output import Cycle
from drfnet_ros.runtime.outputs import make_outputs
from drfnet_ros.runtime.parameters import Parameters
from drfnet_ros.scene.objects import Objects
from drfnet_ros.scene.recording import Robot
from drfnet_ros.scene.semantic_map import SemanticMap, Shape
from drfnet_ros.scene.state import SceneState


def warm_up(predictor: Predictor, settings: Parameters) -> None:
    """Call before the predictor has observed anything. Nothing is published or remembered."""
    settings = replace(settings, window_size_m=8.0)  # the same kernels, in far less memory
    wall = Shape("obstacle", (np.array([[3.0, 0], [3, 3]]),), False)
    road = Shape("road", (np.array([[-9.0, 1], [9, 1], [9, 5], [-9, 5]]),))
    robot = Robot(np.array([-2.0, 0]), 0.0, np.reshape(settings.inputs.footprint_m, (-1, 2)))
    state = SceneState(SemanticMap([wall, road]), predictor.memory_s)
    for stamp_ns in (0, 10**8):  # one has no id, so that matching by position is run too
        walkers = Objects(0, ["a", ""], ["pedestrian"] * 2, [(0, 0), (0, -3)])
        raw = wire.encode(objects_message(walkers, "map", stamp_ns))
        report = read_report(raw, wire.TRACKED_OBJECTS)
        state.observe(report.objects(np.eye(4)), robot)
    forecast = predictor.forecast(state.snapshot())
    predictor.reset()
    forecast.patches(forecast.ids[0])  # as the calibration does, once a forecast can be scored
    _make_messages(forecast, Source(report, np.eye(4)), settings)
    if predictor.device != "cpu":  # the CPU must be ready to take over at once if the GPU fails
        on_host = Forecast(forecast.snapshot, forecast.fields)
        _make_messages(on_host, Source(report, np.eye(4)), settings)


def _make_messages(forecast: Forecast, source: Source, settings: Parameters) -> None:
    window = settings.grids.window(forecast)
    forecast.occupancy(window)  # as the preview does
    for output in make_outputs(settings):
        wanted = frozenset(output.topics(settings))
        cycle = Cycle(forecast, wire.header(0, "map"), wanted, window, [source])
        for _, message in output.messages(cycle, settings):
            if not isinstance(message, bytes):
                wire.encode(message)
