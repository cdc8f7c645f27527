"""Forecasts as messages, and back. The decoders take rclpy's messages and a bag's alike."""

import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import zstandard
from numpy.typing import ArrayLike

from drfnet_ros.errors import DrfnetError
from drfnet_ros.forecast.grid import Grid, Patches, Window
from drfnet_ros.forecast.kernels.codes import (
    OCCUPANCY_FLOOR,
    POSITION_FLOOR,
    decode_differences,
    decode_into_boxes,
    probabilities,
)
from drfnet_ros.forecast.kernels.position_codes import position_codes
from drfnet_ros.forecast.occupancy import Occupancy
from drfnet_ros.forecast.threads import share_out
from drfnet_ros.messages import wire
from drfnet_ros.messages.wire import Message, make
from drfnet_ros.model.config import CELL_M, HORIZONS_S

if TYPE_CHECKING:
    from drfnet_ros.forecast.forecast import Forecast

# A decoder takes a message of up to this many cells, which is twice the node's largest window. A
# larger one, as from a great crowd, must be packed no more tightly than this. Real ones reach 5.
MAX_CELLS, MAX_CELLS_PER_BYTE = 64_000_000, 100
_HORIZONS_S = HORIZONS_S.astype(np.float32)
# Little repeats but the runs of zeros, so a search for more would take a third longer for nothing.
_RUNS_ONLY = zstandard.ZstdCompressionParameters.from_level(1, hash_log=6, min_match=7)


@dataclass(frozen=True)
class PedestrianForecast:
    """One pedestrian from a `PedestrianForecasts`. Their masses are worked out when asked for."""

    xy_m: np.ndarray
    fallback: bool
    _boxes: np.ndarray
    _differences: np.ndarray
    _floor: float

    @property
    def patches(self) -> Patches:
        return Patches(self._boxes, _probabilities(self._differences, self._floor))

    def position(self) -> Grid:
        """The same as `patches.dense()`, in half the time."""
        window = Window.covering(self._boxes)
        values = np.zeros((len(self._boxes), window.height, window.width), np.float32)
        boxes = self._boxes - (window.x, window.y, 0, 0)
        decode_into_boxes(self._differences, probabilities(self._floor), boxes, values)
        return Grid(values, window.origin_xy_m)


class MessageStream:
    """Recorded messages, to be asked for by stamp and in time order."""

    def __init__(self, messages: Iterator[Message]) -> None:
        self._messages = messages
        self._next = next(messages, None)

    def at(self, stamp_s: float) -> Message | None:
        while self._next:
            gap_s = wire.nanoseconds(self._next.header.stamp) / 1e9 - stamp_s
            if gap_s > -1e-4:
                return self._next if gap_s < 1e-4 else None
            self._next = next(self._messages, None)
        return None


def _pack(differences: np.ndarray) -> bytes:
    """Neighbouring cells are alike, so their differences compress far better than the codes."""
    return zstandard.ZstdCompressor(compression_params=_RUNS_ONLY).compress(differences.data)


def _check_size(cells: float, packed_bytes: int, floor: float) -> None:
    """Refuse a message before any memory is set aside for it."""
    if not 0 < floor < 1:
        raise DrfnetError(f"the forecast message is corrupt: its floor is {floor}")
    if not 0 <= cells <= max(MAX_CELLS, MAX_CELLS_PER_BYTE * packed_bytes):
        raise DrfnetError(
            f"the forecast message is corrupt: its {packed_bytes} bytes claim {cells:.0f} cells,"
            f" and the limit is {MAX_CELLS} cells or {MAX_CELLS_PER_BYTE} for each byte"
        )


def _unpack(data: Message, cells: int) -> np.ndarray:
    reader = zstandard.ZstdDecompressor().stream_reader(bytes(data), read_across_frames=True)
    try:
        differences = io.BufferedReader(reader).read(cells + 1)  # one more, to see data run on
    except zstandard.ZstdError as error:
        raise DrfnetError(f"the forecast message is corrupt: {error}") from None
    if len(differences) != cells:
        raise DrfnetError(f"the forecast message is corrupt: its data do not fill {cells} cells")
    return np.frombuffer(differences, np.uint8)


def _probabilities(differences: np.ndarray, floor: float) -> np.ndarray:
    values = np.empty(len(differences), np.float32)
    decode_differences(differences, probabilities(floor), values)
    return values


def _info(
    shape: tuple[int, ...], origin_xy_m: ArrayLike, resolution_m: float, header: Message, z_m: float
) -> Message:
    x_m, y_m = np.asarray(origin_xy_m, float).tolist()
    return make(
        "nav_msgs/MapMetaData",
        map_load_time=header.stamp,
        resolution=resolution_m,
        width=shape[1],
        height=shape[0],
        origin=wire.pose(x_m, y_m, z_m),
    )


def placed_grid_message(
    values: np.ndarray, origin_xy_m: ArrayLike, resolution_m: float, header: Message, z_m: float = 0
) -> Message:
    """An axis-aligned `OccupancyGrid` of values (rows along y, columns along x)."""
    info = _info(values.shape, origin_xy_m, resolution_m, header, z_m)
    data = np.ascontiguousarray(values, np.int8).ravel()
    return make(wire.OCCUPANCY_GRID, header=header, info=info, data=data)


def grid_message(values: np.ndarray, window: Window, header: Message, z_m: float = 0.0) -> Message:
    """An `OccupancyGrid` of a window of the forecast's own cells."""
    return placed_grid_message(values, window.origin_xy_m, CELL_M, header, z_m)


def begin_forecast_message(
    forecast: "Forecast", occupancy: Occupancy, header: Message, z_m: float = 0.0
) -> Callable[[], Message]:
    """The other threads start to draw and pack at once. Call the result to finish the message."""
    window, pieces = occupancy.window, occupancy.begin_packing(_pack)
    return lambda: make(
        wire.OCCUPANCY_FORECAST,
        header=header,
        info=_info((window.height, window.width), window.origin_xy_m, CELL_M, header, z_m),
        horizons=_HORIZONS_S,
        pedestrian_count=len(forecast.ids),
        fallback_count=int(forecast.fallback.sum()),
        outside_count=int((~window.holds(forecast.xy_m)).sum()),
        floor=OCCUPANCY_FLOOR,
        data=np.frombuffer(b"".join(pieces()), np.uint8),
    )


def decode_forecast(message: Message) -> Grid:
    """The occupancy in an `OccupancyForecast`, as `Forecast.occupancy` gives it."""
    info = message.info
    shape = len(message.horizons), info.height, info.width
    _check_size(math.prod(map(float, shape)), len(message.data), message.floor)
    values = _probabilities(_unpack(message.data, math.prod(shape)), message.floor).reshape(shape)
    return Grid(values, np.array([info.origin.position.x, info.origin.position.y]), info.resolution)


def pedestrians_message(forecast: "Forecast", header: Message) -> Message:
    """Each pedestrian's own distribution, as a `PedestrianForecasts`."""

    def one(index: int) -> Message:
        name, (x_m, y_m) = forecast.ids[index], forecast.xy_m[index].tolist()
        boxes, differences = position_codes(*forecast.field_of(name), POSITION_FLOOR)
        return make(
            "drfnet_ros/PedestrianForecast",
            id=name,
            fallback=bool(forecast.fallback[index]),
            position=make("geometry_msgs/Point", x=x_m, y=y_m),
            boxes=boxes.ravel(),
            data=np.frombuffer(_pack(differences), np.uint8),
        )

    return make(
        wire.PEDESTRIAN_FORECASTS,
        header=header,
        resolution=CELL_M,
        horizons=_HORIZONS_S,
        floor=POSITION_FLOOR,
        pedestrians=share_out(one, range(len(forecast.ids)), forecast.threads),
    )


def decode_pedestrians(message: Message) -> dict[str, PedestrianForecast]:
    """Each pedestrian in a `PedestrianForecasts`, by id."""
    boxes = [_boxes(one, len(message.horizons)) for one in message.pedestrians]
    cells = [one[:, 2:].prod(axis=1).sum(dtype=float) for one in boxes]
    _check_size(sum(cells), sum(len(one.data) for one in message.pedestrians), message.floor)
    return {
        one.id: PedestrianForecast(
            np.array([one.position.x, one.position.y]),
            one.fallback,
            own_boxes,
            _unpack(one.data, int(count)),
            message.floor,
        )
        for one, own_boxes, count in zip(message.pedestrians, boxes, cells, strict=True)
    }


def _boxes(pedestrian: Message, horizons: int) -> np.ndarray:
    boxes = np.array(pedestrian.boxes, np.int64)
    if len(boxes) != 4 * horizons or (boxes.reshape(-1, 4)[:, 2:] < 1).any():
        raise DrfnetError(
            f"the forecast message is corrupt: {pedestrian.id!r} lacks a box at some horizon"
        )
    return boxes.reshape(-1, 4)
