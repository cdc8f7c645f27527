"""A few distinct paths through a pedestrian's forecast, for planners that cannot read grids."""

import math
from typing import NamedTuple

import numba
import numpy as np

from drfnet_ros.forecast.constant_velocity import straight_path_m
from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.surfaces import Ground
from drfnet_ros.model.config import CELL_M, STEPS

PATH_STEP_S = 0.5
PATH_TIMES_S = PATH_STEP_S * np.arange(21)
ENTRY_S = 3
ENTRY_CHANCE = 0.1
_SECONDS = range(4, STEPS, 5)
_MODES = 3
_LEAST_MODE = 0.06
_MODE_CELLS, _STEP_CELLS = 4.0, 1.3  # how far a mode reaches, and a path may bend in a second
_SAME_M = 0.5
_LEAST_CONFIDENCE = 0.02
# Linear interpolation from each whole second, and the present, to each pose.
_TO_POSES = np.stack([np.interp(PATH_TIMES_S, np.arange(11), k) for k in np.eye(11)], axis=1)

_kernel = numba.njit(cache=True, nogil=True, fastmath=True)


class Paths(NamedTuple):
    """Positions (paths, 21, 2) at `PATH_TIMES_S`, most confident first. Confidences sum to 1."""

    xy_m: np.ndarray
    confidence: np.ndarray


def trace_paths(forecast: Forecast, place: int, ground: Ground) -> Paths:
    """The forecast's main modes, the constant-velocity path, and any likely step into the road."""
    start_m, motion = forecast.xy_m[place], forecast.motion[np.array([place])]
    straight_m = start_m + straight_path_m(motion, PATH_TIMES_S)[0]
    fine_m = start_m + straight_path_m(motion, np.linspace(0, 10, 101))[0]
    blocked = ground.obstacle_at(fine_m)
    if blocked.any() and not blocked[0]:
        stop = blocked.argmax() - 1
        straight_m[stop // 5 + 1 :] = fine_m[stop]
    if forecast.fallback[place]:
        return Paths(straight_m[None], np.ones(1))

    patches = forecast.patches(forecast.ids[place], _SECONDS)
    planes = patches.boxes, patches.masses, patches.starts

    def through(second: int, x: float, y: float) -> np.ndarray:
        return _TO_POSES @ _follow(*planes, start_m / CELL_M, second, x, y) * CELL_M

    modes = _modes(*planes)
    paths, shares = [through(10, x, y) for x, y, _ in modes], modes[:, 2].tolist()

    def enters(path_m: np.ndarray) -> bool:
        return bool(ground.surface_at(path_m[PATH_TIMES_S <= ENTRY_S]).any())

    if not ground.surface_at(start_m):
        x, y, chance = _entry(*planes, ground.x, ground.y, ground.surface)
        if chance < ENTRY_CHANCE:
            # A path is a steady walk, so one to a later crossing would enter the road too soon.
            kept = [at for at, path_m in enumerate(paths) if at == 0 or not enters(path_m)]
            paths, shares = [paths[at] for at in kept], [shares[at] for at in kept]
        elif not any(map(enters, [*paths, straight_m])):
            paths.append(through(ENTRY_S, x, y))
            shares.append(min(chance, shares[0] / 2))
    gaps_m = [np.abs(path_m - straight_m).max() for path_m in paths]
    twin = int(np.argmin(gaps_m))
    if gaps_m[twin] < _SAME_M and enters(straight_m) >= enters(paths[twin]):
        paths[twin] = straight_m
    else:
        paths.append(straight_m)
        shares.append(_LEAST_CONFIDENCE)
    order = np.argsort(np.negative(shares), kind="stable")
    return Paths(np.array(paths)[order], np.array(shares)[order] / sum(shares))


@_kernel
def _plane(boxes: np.ndarray, masses: np.ndarray, starts: np.ndarray, second: int) -> np.ndarray:
    return masses[starts[second - 1] : starts[second]].reshape(-1, boxes[second - 1, 2])


@_kernel
def _pull(
    plane: np.ndarray, box: np.ndarray, x: float, y: float, reach: float
) -> tuple[float, float, float]:
    """The mean of the mass near a point, in cells, and how much is near."""
    x, y, radius = x - box[0] - 0.5, y - box[1] - 0.5, 2.5 * reach
    total = sum_x = sum_y = 0.0
    for row in range(max(math.ceil(y - radius), 0), min(int(y + radius) + 1, len(plane))):
        for column in range(max(math.ceil(x - radius), 0), min(int(x + radius) + 1, box[2])):
            near = max(1 - ((column - x) ** 2 + (row - y) ** 2) / radius**2, 0)
            weight = plane[row, column] * near * near
            total += weight
            sum_x += weight * (column - x)
            sum_y += weight * (row - y)
    scale = 1 / max(total, 1e-12)
    return x + sum_x * scale + box[0] + 0.5, y + sum_y * scale + box[1] + 0.5, total


@_kernel
def _modes(boxes: np.ndarray, masses: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The x, y and mass of the heaviest heaps at 10 s, heaviest first."""
    plane, box = _plane(boxes, masses, starts, 10).copy(), boxes[9]
    found = np.zeros((_MODES, 3))
    for mode in range(_MODES):
        # Start from the heaviest block of 2 m, not cell: a sharp peak may hold little.
        blocks = np.zeros((len(plane) // 4 + 1, box[2] // 4 + 1), np.float32)
        for row in range(len(plane)):
            for column in range(box[2]):
                blocks[row >> 2, column >> 2] += plane[row, column]
        row, column = divmod(blocks.argmax(), blocks.shape[1])
        x, y = box[0] + 4.0 * column + 2, box[1] + 4.0 * row + 2
        for _ in range(4):
            x, y, _ = _pull(plane, box, x, y, _MODE_CELLS * 0.75)
        mass = 0.0
        for row in range(len(plane)):
            for column in range(box[2]):
                if (box[0] + column + 0.5 - x) ** 2 + (
                    box[1] + row + 0.5 - y
                ) ** 2 < 4 * _MODE_CELLS**2:
                    mass += plane[row, column]
                    plane[row, column] = 0
        if mode and mass < _LEAST_MODE:
            found = found[:mode]
            break
        found[mode, 0], found[mode, 1], found[mode, 2] = x, y, mass
    return found


@_kernel
def _follow(
    boxes: np.ndarray,
    masses: np.ndarray,
    starts: np.ndarray,
    start: np.ndarray,
    second: int,
    x: float,
    y: float,
) -> np.ndarray:
    """The path (11, 2) through a point: a steady walk, drawn each second to where the mass is."""
    path = np.empty((11, 2))
    path[0, 0], path[0, 1], path[second, 0], path[second, 1] = start[0], start[1], x, y
    for distance in range(1, 10):
        for now in (second - distance, second + distance):
            if 0 < now <= 10:
                known = now + 1 if now < second else now - 1
                x = start[0] + (path[known, 0] - start[0]) * now / known
                y = start[1] + (path[known, 1] - start[1]) * now / known
                plane = _plane(boxes, masses, starts, now)
                path[now, 0], path[now, 1], _ = _pull(plane, boxes[now - 1], x, y, _STEP_CELLS)
    return path


@_kernel
def _entry(
    boxes: np.ndarray, masses: np.ndarray, starts: np.ndarray, x0: int, y0: int, surface: np.ndarray
) -> tuple[float, float, float]:
    """The likeliest cell on the road at `ENTRY_S`, and the chance of being on the road then."""
    plane, box = _plane(boxes, masses, starts, ENTRY_S), boxes[ENTRY_S - 1]
    best = chance = best_x = best_y = 0.0
    for y in range(max(box[1], y0), min(box[1] + box[3], y0 + len(surface))):
        for x in range(max(box[0], x0), min(box[0] + box[2], x0 + len(surface))):
            mass = plane[y - box[1], x - box[0]] * (surface[y - y0, x - x0] > 0)
            chance += mass
            if mass > best:
                best, best_x, best_y = mass, x + 0.5, y + 0.5
    return best_x, best_y, chance
