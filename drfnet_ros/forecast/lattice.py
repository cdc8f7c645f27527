"""Compiled kernels that put distributions onto the map's 0.5 m lattice."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from drfnet_ros.forecast import simd
from drfnet_ros.forecast.simd import WIDTH, load, store
from drfnet_ros.raster.frame import NODES, U_LIMIT

MAX_SIDE = 256  # cells: no one's distribution at one step is drawn wider than this
MAX_BODY_CELLS = 2
OPENS_ROWS = 96  # cells around a pedestrian in which walls are looked for
OPENS_STRIDE = OPENS_ROWS + 2 * WIDTH
BEHIND_WALLS = 0.01  # the most mass left where one cannot walk: maps are sometimes wrong
_BAND = 4  # rows that are drawn together, over one span of columns
_STRIDE = MAX_SIDE + 5 * WIDTH
_ORIGIN = 2 * _BAND * _STRIDE + WIDTH  # of the scratch plane, which has a rim of zeros

_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "fastmath": True, "error_model": "numpy"}
_allocating = numba.njit(**_OPTIONS)
# Without reference counting, whose atomic updates would make threads fight over shared arrays.
_kernel = numba.njit(**_OPTIONS, _nrt=False)
_inlined = numba.njit(inline="always")


class Field(NamedTuple):
    """The distributions of n pedestrians, as prior x factor. Lengths are in cells.

    Attributes:
        cell: (n, 2) int64, the lattice cell that each one stands in.
        prior: (n, steps, [weight, x, y, sigma], components), from that cell's corner.
        factor: (n, steps, NODES * NODES) on each one's own grid; (n, steps, 0) for none.
            Without components, it is the masses of the MAX_SIDE² cells centred on `cell`.
        to_grid: (n, 2, 3) affine maps from the cell's corner to d / scale along the grid's axes.
        radius: (n,) of the body.
        opens: (n, OPENS_ROWS * OPENS_STRIDE) the step at which each cell around `cell` can be
            reached, with the outer columns repeated on both sides; (n, 0) if there are no walls.
    """

    cell: np.ndarray
    prior: np.ndarray
    factor: np.ndarray
    to_grid: np.ndarray
    radius: np.ndarray
    opens: np.ndarray


class Scratch(NamedTuple):
    """One thread's working memory. `plane` is all zeros between distributions."""

    plane: np.ndarray
    strips: np.ndarray
    work: np.ndarray
    nodes: np.ndarray
    spans: np.ndarray
    reach: np.ndarray


@_allocating
def _scratch(components: int) -> Scratch:
    return Scratch(
        np.zeros(2 * _ORIGIN + MAX_SIDE * _STRIDE, np.float32),
        np.empty(2 * components * _STRIDE, np.float32),
        np.zeros(2 * _BAND * _STRIDE, np.float32),
        np.empty(_BAND * _STRIDE, np.int32),
        np.empty((MAX_SIDE, 2), np.int64),
        np.empty(components, np.float32),
    )


@_kernel
def _window(prior: np.ndarray, cut: float, reach: np.ndarray) -> tuple[int, int, int, int]:
    """The box of cells in which some component has a mass above `cut`. Fills in their reach."""
    half = MAX_SIDE // 2
    if not prior.shape[1]:
        return -half, -half, MAX_SIDE, MAX_SIDE
    low_x = low_y = 1e9
    high_x = high_y = -1e9
    heaviest = 0
    for k in range(prior.shape[1]):
        weight, x, y, sigma = prior[0, k], prior[1, k], prior[2, k], prior[3, k]
        peak = weight / max(1.0, 2 * math.pi * sigma * sigma)
        reach[k] = -1
        if weight > prior[0, heaviest]:
            heaviest = k
        if peak > cut:
            reach[k] = sigma * math.sqrt(2 * math.log(peak / cut))
            low_x, high_x = min(low_x, x - reach[k]), max(high_x, x + reach[k])
            low_y, high_y = min(low_y, y - reach[k]), max(high_y, y + reach[k])
    # However thin the whole is spread, something is drawn: nobody vanishes.
    reach[heaviest] = max(reach[heaviest], prior[3, heaviest])
    mid_x, mid_y = math.floor(prior[1, heaviest]), math.floor(prior[2, heaviest])
    x0 = max(min(math.floor(low_x), mid_x), mid_x - half)
    y0 = max(min(math.floor(low_y), mid_y), mid_y - half)
    x1 = min(max(math.floor(high_x), mid_x), mid_x + half - 1)
    y1 = min(max(math.floor(high_y), mid_y), mid_y + half - 1)
    return x0, y0, x1 - x0 + 1, y1 - y0 + 1


@_inlined
def _strip(
    mean: float,
    sigma: float,
    weight: float,
    count: int,
    tails: np.ndarray,
    out: np.ndarray,
    at: int,
) -> None:
    """A Gaussian's mass in each of `count` cells from 0 on, into out[at:], and then zeros."""
    for i in range(0, count + WIDTH, WIDTH):
        z = (simd.counting(i) - mean) * (1 / (sigma * math.sqrt(2)))
        a = simd.smaller(simd.larger(z, 0 - z), 5)
        # Abramowitz and Stegun 7.1.28: an erfc with no exp in it.
        p = 0.0001520143 + a * (0.0002765672 + a * 0.0000430638)
        p = 1 + a * (0.0705230784 + a * (0.0422820123 + a * (0.0092705272 + a * p)))
        for _ in range(4):
            p = p * p
        # The nearer tail on each side keeps small masses exact; the step between is added below.
        store(tails, i, simd.negated_unless_below_zero(0.5 * weight / p, z))
    for i in range(0, count, WIDTH):
        inside = simd.smaller(count - simd.counting(i), 1)
        store(
            out,
            at + i,
            simd.larger((load(tails, i + 1) - load(tails, i)) * simd.larger(inside, 0), 0),
        )
    store(out, at + (count + WIDTH - 1) // WIDTH * WIDTH, simd.splat(0, 0))
    middle = math.ceil(mean) - 1
    if 0 <= middle < count:
        out[at + middle] = weight + tails[middle + 1] - tails[middle]


@_inlined
def _node(s: Any) -> Any:
    node = (simd.over_root(s, s * s + 1) + U_LIMIT) * ((NODES - 1) / (2 * U_LIMIT))
    return simd.smaller(simd.larger(node, 0), NODES - 1.001)


@_inlined
def _apply_factor(
    factor: np.ndarray,
    to_grid: np.ndarray,
    x0: int,
    y0: int,
    row: int,
    first: int,
    last: int,
    scratch: Scratch,
) -> Any:
    """Multiply one band by the factor at its cells' centres. Returns their sum, as a vector."""
    plane, work, nodes = scratch.plane, scratch.work, scratch.nodes
    slope_a, slope_b, rise_a, rise_b = to_grid[0, 0], to_grid[1, 0], to_grid[0, 1], to_grid[1, 1]
    y = np.float32(y0 + row + 0.5)
    start_a, start_b = y * rise_a + to_grid[0, 2], y * rise_b + to_grid[1, 2]
    for i in range(first, last, WIDTH):
        x = simd.counting(x0 + i + 0.5)
        a, b = x * slope_a + start_a, x * slope_b + start_b
        for line in range(_BAND):
            across, up, at = _node(a), _node(b), _BAND * (i - first) + line * WIDTH
            simd.store_indices(nodes, at, simd.floor(up) * NODES + simd.floor(across))
            store(work, 2 * at, across - simd.floor(across))
            store(work, 2 * at + WIDTH, up - simd.floor(up))
            a, b = a + rise_a, b + rise_b
    total = simd.splat(0, 0)
    for i in range(first, last, WIDTH):
        for line in range(_BAND):
            at, cell = _BAND * (i - first) + line * WIDTH, _ORIGIN + (row + line) * _STRIDE + i
            right, up = load(work, 2 * at), load(work, 2 * at + WIDTH)
            a, b = simd.pairs(factor, 0, nodes, at)
            c, d = simd.pairs(factor, NODES, nodes, at)
            below, above = a + right * (b - a), c + right * (d - c)
            mass = load(plane, cell) * (below + up * (above - below))
            store(plane, cell, mass)
            total = total + mass
    return total


@_kernel
def _draw(
    field: Field, who: int, step: int, cut: float, scratch: Scratch
) -> tuple[int, int, int, int, float]:
    """Draw one distribution, unnormalised, into each band's span of the scratch plane.

    Returns its box and its sum.
    """
    prior, factor = field.prior[who, step], field.factor[who, step]
    x0, y0, width, height, total = _multiply(prior, factor, field.to_grid[who], cut, scratch)
    if field.opens.shape[1]:
        blocked = _scale_blocked(field.opens[who], step, x0, y0, height, 1.0, scratch)
        allowed = (total - blocked) * BEHIND_WALLS / (1 - BEHIND_WALLS)
        # With next to nothing on the near side, the track contradicts the map, and wins.
        if 1e-6 * total < allowed < blocked:
            _scale_blocked(field.opens[who], step, x0, y0, height, allowed / blocked, scratch)
            total += allowed - blocked
    return x0, y0, width, height, total


@_kernel
def _scale_blocked(
    opens: np.ndarray, step: int, x0: int, y0: int, height: int, scale: float, scratch: Scratch
) -> float:
    """Scale the mass in cells that are not yet within reach. Returns how much there was."""
    plane, spans, blocked = scratch.plane, scratch.spans, simd.splat(0, 0)
    for row in range(height):
        line = min(max(y0 + row + OPENS_ROWS // 2, 0), OPENS_ROWS - 1) * OPENS_STRIDE
        for i in range(spans[row // _BAND, 0], spans[row // _BAND, 1], WIDTH):
            at = line + min(max(x0 + i + OPENS_STRIDE // 2, 0), OPENS_STRIDE - WIDTH)
            mass = load(plane, _ORIGIN + row * _STRIDE + i)
            late = mass * simd.smaller(simd.larger(load(opens, at) - (step + 1), 0), 1)
            store(plane, _ORIGIN + row * _STRIDE + i, mass - late + scale * late)
            blocked = blocked + late
    return float(simd.total(blocked))


@_kernel
def _multiply(
    prior: np.ndarray, factor: np.ndarray, to_grid: np.ndarray, cut: float, scratch: Scratch
) -> tuple[int, int, int, int, float]:
    plane, strips, work, _, spans, reach = scratch
    x0, y0, width, height = _window(prior, cut, reach)
    if not prior.shape[1]:
        for row in range(MAX_SIDE):
            spans[row // _BAND, 0], spans[row // _BAND, 1] = 0, MAX_SIDE
            for i in range(0, MAX_SIDE, WIDTH):
                store(plane, _ORIGIN + row * _STRIDE + i, load(factor, row * MAX_SIDE + i))
        return x0, y0, width, height, float(factor.sum())

    bands = (height + _BAND - 1) // _BAND
    for band in range(bands):
        spans[band, 0], spans[band, 1] = MAX_SIDE, 0
    count = 0
    for k in range(prior.shape[1]):
        if reach[k] < 0:
            continue
        x, y, live = np.float32(prior[1, k] - x0), np.float32(prior[2, k] - y0), 2 * count * _STRIDE
        _strip(x, prior[3, k], 1.0, width, work, strips, live)
        _strip(y, prior[3, k], prior[0, k], height, work, strips, live + _STRIDE)
        count += 1
        for band in range(
            max(0, int(y - reach[k]) // _BAND), min(bands, int(y + reach[k]) // _BAND + 1)
        ):
            gap = max(abs(_BAND * (band + 0.5) - float(y)) - _BAND / 2, 0.0)
            chord = math.sqrt(max(reach[k] * reach[k] - gap * gap, 0))
            spans[band, 0] = min(spans[band, 0], int(x - chord))
            spans[band, 1] = max(spans[band, 1], int(x + chord) + 1)

    total = simd.splat(0, 0)
    for band in range(bands):
        first, last, row = max(spans[band, 0], 0), min(spans[band, 1], width), band * _BAND
        spans[band, 0], spans[band, 1] = (first, last) if first < last else (0, 0)
        for i in range(first, last, WIDTH):
            a = b = c = d = simd.splat(0, 0)
            for live in range(0, 2 * count * _STRIDE, 2 * _STRIDE):
                across, at = load(strips, live + i), live + _STRIDE + row
                a = a + across * strips[np.uint64(at)]
                b = b + across * strips[np.uint64(at + 1)]
                c = c + across * strips[np.uint64(at + 2)]
                d = d + across * strips[np.uint64(at + 3)]
            at = _ORIGIN + row * _STRIDE + i
            store(plane, at, a)
            store(plane, at + _STRIDE, b)
            store(plane, at + 2 * _STRIDE, c)
            store(plane, at + 3 * _STRIDE, d)
            if not len(factor):
                total = total + (a + b) + (c + d)
        if len(factor):
            total = total + _apply_factor(factor, to_grid, x0, y0, row, first, last, scratch)
    return x0, y0, width, height, float(simd.total(total))


@_inlined
def _wipe(plane: np.ndarray, spans: np.ndarray, height: int) -> None:
    for row in range(0, height, _BAND):
        for i in range(spans[row // _BAND, 0], spans[row // _BAND, 1], WIDTH):
            for line in range(_BAND):
                store(plane, _ORIGIN + (row + line) * _STRIDE + i, simd.splat(0, 0))


@_allocating
def boxes(field: Field, cut: float) -> np.ndarray:
    """For each pedestrian and step, the first cell's x and y, the width and the height."""
    count, steps, _, components = field.prior.shape
    out = np.empty((count, steps, 4), np.int64)
    reach = np.empty(components, np.float32)
    for who in range(count):
        for step in range(steps):
            x0, y0, width, height = _window(field.prior[who, step], cut, reach)
            box = out[who, step]
            box[0], box[1] = field.cell[who, 0] + x0, field.cell[who, 1] + y0
            box[2], box[3] = width, height
    return out


@_allocating
def draw_masses(field: Field, steps: np.ndarray, cut: float, out: np.ndarray) -> None:
    """The first pedestrian's mass in their `boxes`, step after step, into zeroed `out`."""
    scratch = _scratch(field.prior.shape[3])
    plane, spans = scratch.plane, scratch.spans
    start = 0
    for step in steps:
        _, _, width, height, total = _draw(field, 0, step, cut, scratch)
        scale = np.float32(1 / max(total, 1e-30))
        for row in range(height):
            first, last = spans[row // _BAND, 0], spans[row // _BAND, 1]
            source, target = np.uint64(_ORIGIN + row * _STRIDE), np.uint64(start + row * width)
            for i in range(
                np.uint64(first),
                np.uint64(min(first + (last - first + WIDTH - 1) // WIDTH * WIDTH, width)),
            ):
                out[target + i] = plane[source + i] * scale
        _wipe(plane, spans, height)
        start += width * height


@_allocating
def add_bodies(
    field: Field, steps: np.ndarray, cut: float, x0: int, y0: int, out: np.ndarray
) -> None:
    """Merge everyone into `out`: at each step, the chance that a body touches each cell."""
    _add_bodies(field, steps, cut, x0, y0, out, _scratch(field.prior.shape[3]))


@_kernel
def _add_bodies(
    field: Field, steps: np.ndarray, cut: float, x0: int, y0: int, out: np.ndarray, scratch: Scratch
) -> None:
    for at in range(len(steps)):
        for who in range(len(field.cell)):
            left, bottom = field.cell[who, 0] - x0, field.cell[who, 1] - y0
            beyond = max(-left, -bottom, left - out.shape[2], bottom - out.shape[1])
            if beyond < 2 * MAX_SIDE:
                dx, dy, _, height, total = _draw(field, who, steps[at], cut, scratch)
                _merge(scratch, height, total, field.radius[who], left + dx, bottom + dy, out[at])
                _wipe(scratch.plane, scratch.spans, height)


@_kernel
def _merge(
    scratch: Scratch,
    height: int,
    total: float,
    radius: float,
    left: int,
    bottom: int,
    out: np.ndarray,
) -> None:
    plane, work, spans = scratch.plane, scratch.work, scratch.spans
    rows, columns = out.shape
    # With the centre anywhere in its cell, this often does a body reach 1 and 2 cells away.
    near, far = np.float32(min(radius, 1)), np.float32(min(max(radius - 1, 0), 1))
    rim, scale = 2 if far > 0 else 1, np.float32(1 / max(total, 1e-30))
    bands = (height + _BAND - 1) // _BAND
    # Shifted by half a band, each band of output draws on just two bands of input.
    for band in range(bands + 1):
        first, last, row = MAX_SIDE, 0, band * _BAND - _BAND // 2
        for other in range(max(band - 1, 0), min(band + 1, bands)):
            if spans[other, 1]:
                first, last = min(first, spans[other, 0]), max(last, spans[other, 1])
        first, last = max(first - rim, -left), min(last + rim, columns - left)
        for i in range(0, last - first + 4, WIDTH):
            for line in range(_BAND):
                at = _ORIGIN + (row + line) * _STRIDE + first - 2 + i
                mass = load(plane, at) + near * (
                    load(plane, at - _STRIDE) + load(plane, at + _STRIDE)
                )
                if far > 0:
                    mass = mass + far * (
                        load(plane, at - 2 * _STRIDE) + load(plane, at + 2 * _STRIDE)
                    )
                store(work, line * _STRIDE + i, mass * scale)
        for line in range(max(0, -bottom - row), min(_BAND, rows - bottom - row)):
            for i in range(0, last - first, WIDTH):
                at, column = line * _STRIDE + i, left + first + i
                chance = load(work, at + 2) + near * (load(work, at + 1) + load(work, at + 3))
                if far > 0:
                    chance = chance + far * (load(work, at) + load(work, at + 4))
                # Lanes past the span read stale numbers.
                inside = simd.smaller(simd.larger(last - first - simd.counting(i), 0), 1)
                chance, at = (
                    simd.smaller(simd.larger(chance, 0), inside),
                    (bottom + row + line) * columns + column,
                )
                if column + WIDTH <= columns:
                    store(out, at, load(out, at) + chance * (1 - load(out, at)))
                else:
                    store(work, _BAND * _STRIDE, chance)
                    edge = out[bottom + row + line, column:]
                    for lane in range(len(edge)):
                        edge[lane] += work[_BAND * _STRIDE + lane] * (1 - edge[lane])
