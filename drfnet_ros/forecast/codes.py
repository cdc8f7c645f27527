"""Probabilities as bytes, on a log scale: a cell's chance at 10 s would round to 0 percent."""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np
import torch
from torch import Tensor

OCCUPANCY_FLOOR = 1e-5
POSITION_FLOOR = 1e-7
NOTICEABLE = 0.001
_BLOCK = 64


def probabilities(floor: float) -> np.ndarray:
    """What each code stands for: 0 is less than the floor, 1 is the floor and 255 is certainty."""
    return np.r_[0, floor ** np.linspace(1, 0, 255)].astype(np.float32)


@cache
def _table(floor: float) -> np.ndarray:
    """The code for each value of a float32's upper half, which is finer than the codes are."""
    bits = np.arange(0x3F81, dtype=np.uint32) << 16 | 0x8000
    codes = np.round(255 - 254 * np.log(bits.view(np.float32)) / np.log(floor))
    return np.pad(codes.clip(0, 255).astype(np.uint8), (0, (1 << 16) - len(codes)))


@cache
def _device_table(floor: float, device: torch.device) -> Tensor:
    return torch.from_numpy(_table(floor)).to(device)


@numba.njit(cache=True, nogil=True)
def _differences(table: np.ndarray, bits: np.ndarray, before: int) -> np.ndarray:
    out = np.zeros(len(bits), np.uint8)
    for start in range(0, len(bits), _BLOCK):
        block, any_bits = bits[start : start + _BLOCK], np.uint32(0)
        for index in range(len(block)):
            any_bits |= block[index]
        if any_bits or before:  # most of a grid is empty
            target = out[start:]
            for index in range(len(block)):
                code = table[block[index] >> 16]
                target[index], before = code - before, code
    return out


def code_differences(values: Tensor | np.ndarray, floor: float) -> Callable[[slice], np.ndarray]:
    """For any stretch of the flattened float32 probabilities, each code minus the one before."""
    if isinstance(values, np.ndarray) or not values.is_cuda:
        table, bits = _table(floor), np.asarray(values).reshape(-1).view(np.uint32)
        return lambda part: _differences(
            table, bits[part], int(table[bits[part.start - 1] >> 16]) * (part.start > 0)
        )
    codes = _device_table(floor, values.device)[values.reshape(-1).view(torch.int32) >> 16]
    steps = torch.diff(codes, prepend=codes.new_zeros(1))
    return torch.empty_like(steps, device="cpu", pin_memory=True).copy_(steps).numpy().__getitem__


def to_percent(values: np.ndarray) -> np.ndarray:
    """OccupancyGrid values: the nearest percent, but 1 for any chance of `NOTICEABLE` or more."""
    return np.maximum(np.rint(values * 100), values >= NOTICEABLE).astype(np.int8)
