"""Probabilities as bytes, on a log scale: a cell's chance at 10 s would round to 0 percent."""

from functools import cache, lru_cache

import numpy as np

from drfnet_ros.jit import kernel

OCCUPANCY_FLOOR = 1e-5
POSITION_FLOOR = 1e-7
NOTICEABLE = 0.001


@lru_cache(maxsize=8)
def probabilities(floor: float) -> np.ndarray:
    """What each code stands for: 0 is less than the floor, 1 is the floor and 255 is certainty."""
    return np.r_[0, floor ** np.linspace(1, 0, 255)].astype(np.float32)


@cache
def code_table(floor: float) -> np.ndarray:
    """The code for each value of a float32's upper half, which is finer than the codes are."""
    bits = np.arange(0x3F81, dtype=np.uint32) << 16 | 0x8000
    codes = np.round(255 - 254 * np.log(bits.view(np.float32)) / np.log(floor))
    return np.pad(codes.clip(0, 255).astype(np.uint8), (0, (1 << 16) - len(codes)))


def code_of(value: np.float32, floor: float) -> int:
    return int(code_table(floor)[value.view(np.uint32) >> 16])


@kernel
def _differences(
    table: np.ndarray, bits: np.ndarray, spans: np.ndarray, lanes: int, before: int
) -> np.ndarray:
    rows, columns, _ = bits.shape
    out = np.zeros(lanes * rows * columns + 1, np.uint8)
    out[0] -= before
    for row in range(rows):
        first, last = spans[row]
        for lane in range(lanes if first < last else 0):
            source, target = (
                bits[row, first:last, lane],
                out[(lane * rows + row) * columns + first :],
            )
            # If the row before reaches this one, it has left minus its last code here.
            previous = np.uint8(-target[0])
            for i in range(len(source)):
                code = table[source[i] >> 16]
                target[i], previous = code - previous, code
            target[len(source)] -= previous
    return out[:-1]


def code_differences(
    cells: np.ndarray, spans: np.ndarray, lanes: int, floor: float, before: int = 0
) -> np.ndarray:
    """Each code minus the one before, lane after lane, for float32 cells as a `Canvas` has them."""
    return _differences(code_table(floor), cells.view(np.uint32), spans, lanes, before)


@kernel
def decode_differences(
    differences: np.ndarray, table: np.ndarray, out: np.ndarray, before: int = 0
) -> np.uint8:
    """Add up the differences, modulo 256, and write each code's entry in `probabilities`.

    Returns the last code.
    """
    code = np.uint8(before)
    for at in range(len(differences)):
        code = np.uint8(code + differences[at])
        out[at] = table[code]
    return code


@kernel
def decode_into_boxes(
    differences: np.ndarray, table: np.ndarray, boxes: np.ndarray, out: np.ndarray
) -> None:
    """`decode_differences`, straight into each step's box of `out` (steps, rows, columns)."""
    code, start = np.uint8(0), 0
    for step in range(len(boxes)):
        x, y, width, height = boxes[step]
        for row in range(y, y + height):
            line = differences[start : start + width]
            code = decode_differences(line, table, out[step, row, x:], code)
            start += width


@kernel
def to_percent(values: np.ndarray) -> np.ndarray:
    """OccupancyGrid values: the nearest percent, but 1 for any chance of `NOTICEABLE` or more."""
    out, flat = np.empty(values.size, np.int8), values.ravel()
    for i in range(len(out)):
        least = np.int32(flat[i] >= np.float32(NOTICEABLE))
        out[i] = max(np.int32(flat[i] * np.float32(100) + np.float32(0.5)), least)
    return out.reshape(values.shape)
