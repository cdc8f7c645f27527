"""One pedestrian's masses on the map's cells, for eight steps at once.

Each step takes one lane of a vector. Neighbouring steps cover nearly the same cells, so they share
the work of finding a cell on the network's grid. `reference.cell_masses` is the plain form.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from drfnet_ros.features.layout import NODES, U_LIMIT
from drfnet_ros.forecast.fields import BEHIND_WALLS, MAX_BODY_CELLS, MAX_SIDE, OPENS_ROWS, Field
from drfnet_ros.forecast.kernels import simd
from drfnet_ros.forecast.kernels.factor import unfold
from drfnet_ros.forecast.kernels.simd import WIDTH, load, store
from drfnet_ros.jit import kernel

# Zeros around the box, for a body to spread over. Between rows they span a whole vector of cells.
_RIM = max(2 * MAX_BODY_CELLS, WIDTH // 2)

allocating_kernel = kernel(fastmath=True, error_model="numpy")
# Without reference counting, whose atomic updates would make threads fight over shared arrays.
lean_kernel = kernel(fastmath=True, error_model="numpy", _nrt=False)
inlined = kernel(inline="always")


class Scratch(NamedTuple):
    """One thread's working memory.

    Attributes:
        plane: (rows, columns, WIDTH) flattened: the box's masses, within a rim of zeros.
        spans: (rows, [first, last]) the columns of each row that may hold mass.
        totals: (WIDTH,) the sum of each lane's masses.
        steps: (WIDTH,) the step in each lane.
        lanes: (components, [weight, x, y, sigma, reach], WIDTH) the Gaussians.
        boxes: (WIDTH, [x0, y0, x1, y1]) the cells that each lane needs.
        unfolded: (WIDTH, nodes) each lane's factor, worked out from the flow.
        factor: (nodes, WIDTH) flattened: the same, node by node.
        strips: ([x, y], cells * WIDTH) one Gaussian's mass in each column and each row.
        nodes: For each cell of a row, where the node below and to the left of it is in `factor`.
        shares: ([x, y], cells) how far each of those cells lies towards the next node.
    """

    plane: np.ndarray
    spans: np.ndarray
    totals: np.ndarray
    steps: np.ndarray
    lanes: np.ndarray
    boxes: np.ndarray
    unfolded: np.ndarray
    factor: np.ndarray
    strips: np.ndarray
    nodes: np.ndarray
    shares: np.ndarray


class Box(NamedTuple):
    """The cells in the plane, counted from the one that the pedestrian stands in."""

    x: int
    y: int
    width: int
    height: int


@allocating_kernel
def new_scratch(components: int) -> Scratch:
    return Scratch(
        np.empty((MAX_SIDE + 2 * _RIM) ** 2 * WIDTH, np.float32),
        np.empty((MAX_SIDE, 2), np.int64),
        np.zeros(WIDTH, np.float32),
        np.zeros(WIDTH, np.float32),
        np.zeros((components, 5, WIDTH), np.float32),
        np.empty((WIDTH, 4), np.int64),
        np.empty((WIDTH, NODES * NODES), np.float32),
        np.empty(NODES * NODES * WIDTH, np.float32),
        np.empty((2, MAX_SIDE * WIDTH), np.float32),
        np.empty(MAX_SIDE + WIDTH, np.int32),
        np.empty((2, MAX_SIDE + WIDTH), np.float32),
    )


@inlined
def cell_at(box: Box, row: int, column: int) -> int:
    """Where a cell of the box begins in `Scratch.plane`."""
    return ((row + _RIM) * (box.width + 2 * _RIM) + column + _RIM) * WIDTH


@lean_kernel
def step_box(prior: np.ndarray, cut: float, reach: np.ndarray, box: np.ndarray) -> None:
    """Each component's reach, and the box of cells in which any has a mass above `cut`."""
    half = MAX_SIDE // 2
    if not prior.shape[1]:
        box[0], box[1], box[2], box[3] = -half, -half, half, half
        return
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
            reach[k] = sigma * math.sqrt(2 * math.log(np.float32(peak / cut)))
            low_x, high_x = min(low_x, x - reach[k]), max(high_x, x + reach[k])
            low_y, high_y = min(low_y, y - reach[k]), max(high_y, y + reach[k])
    # However thin the whole is spread, the heaviest component is kept: nobody vanishes.
    reach[heaviest] = max(reach[heaviest], prior[3, heaviest])
    mid_x, mid_y = math.floor(prior[1, heaviest]), math.floor(prior[2, heaviest])
    box[0] = max(min(math.floor(low_x), mid_x), mid_x - half)
    box[1] = max(min(math.floor(low_y), mid_y), mid_y - half)
    box[2] = min(max(math.floor(high_x), mid_x) + 1, mid_x + half)
    box[3] = min(max(math.floor(high_y), mid_y) + 1, mid_y + half)


@lean_kernel
def choose_lanes(
    prior: np.ndarray, steps: np.ndarray, first: int, cut: float, scratch: Scratch
) -> tuple[Box, int]:
    """Give lanes to the steps from `first` on, while one box can hold them all.

    Returns that box, and the index of the first step that is left over.
    """
    lanes, boxes = scratch.lanes, scratch.boxes
    x0 = y0 = 1 << 40
    x1 = y1 = -(1 << 40)
    end = first
    while end < len(steps):
        step_box(prior[steps[end]], cut, lanes[:, 4, end], boxes[end])
        left, bottom = min(x0, boxes[end, 0]), min(y0, boxes[end, 1])
        right, top = max(x1, boxes[end, 2]), max(y1, boxes[end, 3])
        if max(right - left, top - bottom) > MAX_SIDE:
            break
        x0, y0, x1, y1, end = left, bottom, right, top, end + 1
    for lane in range(WIDTH):
        used, step = first <= lane < end, steps[min(lane, len(steps) - 1)]
        scratch.steps[lane] = step
        for k in range(len(lanes)):
            for part in range(4):
                lanes[k, part, lane] = prior[step, part, k]
            if not used:
                lanes[k, 0, lane], lanes[k, 4, lane] = 0, -1
    return Box(x0, y0, x1 - x0, y1 - y0), end


@inlined
def _strip(mean: Any, sigma: Any, weight: Any, first: int, last: int, out: np.ndarray) -> None:
    """A Gaussian's mass in each cell from `first` up to `last`."""
    scale, tail, passed = 1 / (sigma * math.sqrt(2)), simd.splat(0), simd.splat(0)
    for edge in range(first, last + 1):
        z = (edge - mean) * scale
        a = simd.smaller(simd.larger(z, 0 - z), 5)
        # Abramowitz and Stegun 7.1.28: an erfc with no exp in it.
        p = 0.0001520143 + a * (0.0002765672 + a * 0.0000430638)
        p = 1 + a * (0.0705230784 + a * (0.0422820123 + a * (0.0092705272 + a * p)))
        for _ in range(4):
            p = p * p
        # The nearer tail on each side keeps small masses exact; the step between is added apart.
        tail_before, passed_before, passed = tail, passed, simd.at_least(z, 0)
        tail = (0.5 - passed) / p
        if edge > first:
            mass = simd.larger((tail - tail_before) + (passed - passed_before), 0)
            store(out, (edge - 1) * WIDTH, weight * mass)


@lean_kernel
def _add_component(lanes: np.ndarray, box: Box, scratch: Scratch) -> None:
    """Add one Gaussian within the disc that holds its reach in every lane."""
    widest = 0
    for lane in range(WIDTH):
        widest = lane if lanes[4, lane] > lanes[4, widest] else widest
    x, y, radius = lanes[1, widest], lanes[2, widest], lanes[4, widest]
    if radius < 0:
        return
    for lane in range(WIDTH):
        dx, dy = lanes[1, lane] - x, lanes[2, lane] - y
        apart = math.sqrt(dx * dx + dy * dy)
        excess = (apart + lanes[4, lane] - radius) / 2
        if lanes[4, lane] >= 0 and excess > 1e-3:
            x, y, radius = x + dx * excess / apart, y + dy * excess / apart, radius + excess
    x, y, radius = x - box.x, y - box.y, radius + 0.01
    left, right = max(math.floor(x - radius), 0), min(math.floor(x + radius) + 1, box.width)
    bottom, top = max(math.floor(y - radius), 0), min(math.floor(y + radius) + 1, box.height)
    plane, spans, across, along = scratch.plane, scratch.spans, scratch.strips[0], scratch.strips[1]
    sigma = load(lanes, 3 * WIDTH)
    _strip(load(lanes, WIDTH) - box.x, sigma, simd.splat(1), left, right, across)
    _strip(load(lanes, 2 * WIDTH) - box.y, sigma, load(lanes, 0), bottom, top, along)
    for row in range(bottom, top):
        gap = max(abs(row + 0.5 - y) - 0.5, 0.0)
        chord = math.sqrt(max(radius * radius - gap * gap, 0.0))
        first, last = max(int(x - chord), left), min(int(x + chord) + 1, right)
        if first < last:
            spans[row, 0], spans[row, 1] = min(spans[row, 0], first), max(spans[row, 1], last)
        mass, start = load(along, row * WIDTH), cell_at(box, row, 0)
        for i in range(first * WIDTH, last * WIDTH, WIDTH):
            store(plane, start + i, load(plane, start + i) + mass * load(across, i))


@inlined
def _node(s: Any) -> Any:
    """The fractional node on the network's grid, for a distance in units of its scale."""
    node = (s / simd.root(s * s + 1) + U_LIMIT) * ((NODES - 1) / (2 * U_LIMIT))
    return simd.smaller(simd.larger(node, 0), NODES - 1.001)


@lean_kernel
def _load_factor(factor: np.ndarray, flow: np.ndarray, scratch: Scratch) -> None:
    """Put each lane's factor into the scratch, node by node."""
    offsets, count = scratch.nodes, NODES * NODES
    for lane in range(WIDTH):
        step = int(scratch.steps[lane])
        offsets[lane] = count * (lane if flow.size else step)
        if flow.size:
            unfold(flow, step, scratch.unfolded[lane])
    source = scratch.unfolded if flow.size else factor
    for node in range(0, count, WIDTH):
        simd.interleave(source, node, offsets, scratch.factor, node * WIDTH)


@lean_kernel
def _apply_factor(to_grid: np.ndarray, box: Box, scratch: Scratch) -> None:
    """Multiply the plane by the factor at its cells' centres, and set the totals."""
    plane, spans, table, nodes = scratch.plane, scratch.spans, scratch.factor, scratch.nodes
    rights, ups = scratch.shares[0], scratch.shares[1]
    total = simd.splat(0)
    for row in range(box.height):
        first, count, y = spans[row, 0], spans[row, 1] - spans[row, 0], box.y + row + 0.5
        for i in range(0, count, WIDTH):
            x = simd.counting(box.x + first + i + 0.5)
            across = _node(x * to_grid[0, 0] + (y * to_grid[0, 1] + to_grid[0, 2]))
            along = _node(x * to_grid[1, 0] + (y * to_grid[1, 1] + to_grid[1, 2]))
            store(nodes, i, (simd.floor(along) * NODES + simd.floor(across)) * WIDTH)
            store(rights, i, across - simd.floor(across))
            store(ups, i, along - simd.floor(along))
        start, line = cell_at(box, row, first), simd.splat(0)
        for i in range(count):
            each, cell = np.uint64(i), start + i * WIDTH
            at, right = nodes[each], rights[each]
            a, b = load(table, at), load(table, at + WIDTH)
            c, d = load(table, at + NODES * WIDTH), load(table, at + (NODES + 1) * WIDTH)
            below, above = a + right * (b - a), c + right * (d - c)
            mass = load(plane, cell) * (below + ups[each] * (above - below))
            store(plane, cell, mass)
            line = line + mass
        total = total + line
    store(scratch.totals, 0, total)


@inlined
def _sum(box: Box, scratch: Scratch) -> Any:
    """The total mass at each step."""
    total, spans = simd.splat(0), scratch.spans
    for row in range(box.height):
        line = simd.splat(0)
        for at in range(cell_at(box, row, spans[row, 0]), cell_at(box, row, spans[row, 1]), WIDTH):
            line = line + load(scratch.plane, at)
        total = total + line
    return total


@inlined
def _scale_blocked(opens: np.ndarray, removed: Any, box: Box, scratch: Scratch) -> Any:
    """Remove a share of the mass in cells not yet within reach. Returns how much there was."""
    plane, spans, blocked, due = scratch.plane, scratch.spans, simd.splat(0), load(scratch.steps, 0)
    for row in range(box.height):
        line = min(max(box.y + row + OPENS_ROWS // 2, 0), OPENS_ROWS - 1) * OPENS_ROWS
        for i in range(spans[row, 0], spans[row, 1]):
            step = opens[np.uint64(line + min(max(box.x + i + OPENS_ROWS // 2, 0), OPENS_ROWS - 1))]
            if step > 1:
                mass = load(plane, cell_at(box, row, i))
                late = mass * simd.smaller(simd.larger(step - 1 - due, 0), 1)
                store(plane, cell_at(box, row, i), mass - removed * late)
                blocked = blocked + late
    return blocked


@lean_kernel
def fill_plane(field: Field, who: int, box: Box, scratch: Scratch) -> None:
    """Rasterise the steps that `choose_lanes` chose. The masses are not yet normalised."""
    plane, spans, factor = scratch.plane, scratch.spans, field.factor[who]
    for at in range(0, cell_at(box, box.height + _RIM, -_RIM), WIDTH):
        store(plane, at, simd.splat(0))
    for row in range(box.height):
        spans[row, 0], spans[row, 1] = box.width, 0
    for k in range(len(scratch.lanes)):
        _add_component(scratch.lanes[k], box, scratch)
    if not len(scratch.lanes):
        for row in range(MAX_SIDE):
            spans[row, 0], spans[row, 1] = 0, MAX_SIDE
            for i in range(MAX_SIDE):
                for lane in range(WIDTH):
                    mass = factor[int(scratch.steps[lane]), row * MAX_SIDE + i]
                    plane[cell_at(box, row, i) + lane] = mass
    if len(scratch.lanes) and (factor.size or field.flow.size):
        _load_factor(factor, field.flow[who], scratch)
        _apply_factor(field.to_grid[who], box, scratch)
    else:
        store(scratch.totals, 0, _sum(box, scratch))
    if field.opens.shape[1]:
        blocked = _scale_blocked(field.opens[who], simd.splat(0), box, scratch)
        if simd.total(blocked) > 0:
            total = load(scratch.totals, 0)
            allowed = (total - blocked) * (BEHIND_WALLS / (1 - BEHIND_WALLS))
            removed = simd.larger(1 - allowed / simd.larger(blocked, 1e-30), 0)
            # With next to nothing on the near side, the track contradicts the map, and wins.
            removed = removed * simd.at_least(allowed, 1e-6 * total + 1e-30)
            if simd.total(removed) > 0:
                _scale_blocked(field.opens[who], removed, box, scratch)
                # Not total - removed * blocked, which loses every digit if nearly all was blocked.
                store(scratch.totals, 0, _sum(box, scratch))
