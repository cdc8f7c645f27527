"""Probabilities as bytes, on a log scale: a cell's chance at 10 s would round to 0 percent."""

from functools import cache

import numba
import numpy as np
import torch
from torch import Tensor

OCCUPANCY_FLOOR = 1e-5
POSITION_FLOOR = 1e-7
NOTICEABLE = 0.001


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
def _look_up(table: np.ndarray, bits: np.ndarray) -> np.ndarray:
    codes = np.empty(len(bits), np.uint8)
    for index in range(len(bits)):
        codes[index] = table[bits[index] >> 16]
    return codes


def to_codes(values: Tensor | np.ndarray, floor: float) -> np.ndarray:
    """Flat codes for float32 probabilities, on the host."""
    if isinstance(values, np.ndarray) or not values.is_cuda:
        return _look_up(_table(floor), np.asarray(values).reshape(-1).view(np.uint32))
    codes = _device_table(floor, values.device)[values.reshape(-1).view(torch.int32) >> 16]
    return torch.empty_like(codes, device="cpu", pin_memory=True).copy_(codes).numpy()


def to_percent(values: np.ndarray) -> np.ndarray:
    """OccupancyGrid values: the nearest percent, but 1 for any chance of `NOTICEABLE` or more."""
    return np.maximum(np.rint(values * 100), values >= NOTICEABLE).astype(np.int8)
