"""Forecasts as messages and back."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import zstandard

from drfnet_ros import DrfnetError, Window, decode_forecast, decode_pedestrians
from drfnet_ros.messages import wire
from drfnet_ros.messages.forecasts import begin_forecast_message, pedestrians_message
from drfnet_ros.runtime.grids import GridOutputs
from support import walk

HEADER = wire.header(0, "map")


def through_wire(message):
    return wire.decode(wire.encode(message), message.__msgtype__)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("corner", [(-2, -2), (-60, -60), (0, 0)])
def test_a_forecast_message_holds_mass_in_its_first_and_last_cells(predictor, corner, threads):
    forecast, window = walk(predictor, (0, 0), (0.1, 0)), Window(*corner, 62, 62)
    forecast.threads = threads
    for part in (window, Window(*corner, 4, 4)):
        messages = begin_forecast_message(forecast, forecast.rasterise(part), HEADER)
        exact = forecast.occupancy(part).values
        np.testing.assert_allclose(decode_forecast(messages()).values, exact, 0.03, 1.1e-5)


def test_forecast_messages_keep_small_chances_and_stay_small(predictor):
    rng, window = np.random.default_rng(0), Window.around((0, 0), 128)
    forecast = walk(predictor, rng.uniform(-50, 50, (32, 2)), rng.normal(0, 1, (32, 2)))
    message = through_wire(begin_forecast_message(forecast, forecast.rasterise(window), HEADER)())
    exact, decoded = forecast.occupancy(window), decode_forecast(message)
    assert len(wire.encode(message)) < 1e6
    assert (decoded.origin_xy_m == exact.origin_xy_m).all()
    np.testing.assert_allclose(
        decoded.values[exact.values >= 1e-5], exact.values[exact.values >= 1e-5], 0.03
    )
    assert decoded.values[exact.values < 1e-5].max() < 1.03e-5
    own = decode_pedestrians(through_wire(pedestrians_message(forecast, HEADER)))
    assert tuple(own) == forecast.ids
    exact = forecast.position("7")
    np.testing.assert_allclose(
        own["7"].position().cut(exact.window).values, exact.values, 0.04, 3e-7
    )
    assert (own["7"].position().values == own["7"].patches.dense().values).all()


def test_only_wanted_steps_are_rasterised(predictor, monkeypatch):
    forecast, grids, asked = walk(predictor, (0, 0), (1, 0)), GridOutputs(), []
    exact, rasterise = forecast.occupancy(grids.window(forecast)).values, forecast.rasterise
    monkeypatch.setattr(forecast, "rasterise", lambda w, s: asked.append(s) or rasterise(w, s))
    messages = dict(grids.messages(forecast, ["occupancy", "occupancy_at_10s"], HEADER))
    assert asked == [[*range(15), 49]]
    for name, chance in (("occupancy", exact[:15].max(axis=0)), ("occupancy_at_10s", exact[49])):
        assert np.abs(messages[name].data - 100 * chance.ravel()).max() <= 0.91
        assert ((messages[name].data > 0) == (chance.ravel() >= 0.001)).all()


def test_a_damaged_forecast_is_a_named_error(predictor):
    forecast, window = walk(predictor, (0, 0), (1, 0)), Window.around((0, 0), 16)
    message = begin_forecast_message(forecast, forecast.rasterise(window), HEADER)()
    for change in (
        {"data": message.data[:99]},
        {"data": message.data[::-1]},
        {"floor": 0},
        {"info": replace(message.info, width=2**31)},
    ):
        with pytest.raises(DrfnetError, match="corrupt"):
            decode_forecast(replace(message, **change))


def zeros(planes, side):
    return np.frombuffer(zstandard.compress(bytes(side * side)) * planes, np.uint8)


def assert_refused_unread(decode, message):
    tracemalloc.start()
    with pytest.raises(DrfnetError, match="the limit is 64000000 cells"):
        decode(message)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6


def test_a_vast_window_is_refused_but_the_nodes_largest_is_read(predictor):
    forecast = walk(predictor, (0, 0), (1, 0))
    message = begin_forecast_message(forecast, forecast.rasterise(Window(0, 0, 8, 8)), HEADER)()
    largest, vast = (
        replace(message, info=replace(message.info, width=side, height=side), data=zeros(50, side))
        for side in (800, 2048)
    )
    assert decode_forecast(largest).values.shape == (50, 800, 800)
    assert_refused_unread(decode_forecast, vast)


@pytest.mark.parametrize(("count", "side"), [(1, 2048), (200, 256)])
def test_the_limit_holds_for_all_pedestrians_together(predictor, count, side):
    message = pedestrians_message(walk(predictor, (0, 0), (1, 0)), HEADER)
    boxes = np.tile(np.int32([0, 0, side, side]), 50)
    one = replace(message.pedestrians[0], boxes=boxes, data=zeros(50, side))
    everyone = [replace(one, id=str(number)) for number in range(count)]
    assert_refused_unread(decode_pedestrians, replace(message, pedestrians=everyone))
