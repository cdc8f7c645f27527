"""The chance that a robot touches a pedestrian whose position is a mixture of round Gaussians.

A Gaussian's mass in a disc of radius R, at a distance d, has no closed form. The logistic curve
height / (1 + exp(d² / width - offset)) has the right limits for narrow and wide Gaussians and the
right integral over the plane, and stays within 0.03 of it. `exact_chances` is the plain reference.

The kernels take points in blocks, and skip every Gaussian that is too far from a block to matter.
"""

import numpy as np

from drfnet_ros.forecast.kernels.fast_exp import fast_exp
from drfnet_ros.jit import kernel

BLOCK = 64
# The rows of a table from `tabulate`.
WEIGHT, X, Y, SLOPE, OFFSET, REACH_SQUARED, WIDENESS = range(7)
_NEGLIGIBLE = 2e-4
_ZERO, _ONE = np.float32(0), np.float32(1)
_fast = kernel(fastmath=True, error_model="numpy")


def tabulate(components: np.ndarray, xy_m: np.ndarray, contact_m: np.ndarray) -> np.ndarray:
    """Each Gaussian's logistic curve, as float32 (n, times, rows, k).

    Args:
        components: (n, times, [weight, x, y, sigma], k) from `Mixtures.at`.
        xy_m: (n, 2) what the components' x and y count from. Keep it small, for float32's sake.
        contact_m: (n,) the distance between centres at which the robot touches each pedestrian.
    """
    weight, x_m, y_m, sigma_m = components.transpose(2, 0, 1, 3)
    table = np.empty((*weight.shape[:2], 7, weight.shape[2]), np.float32)
    rows = table.transpose(2, 0, 1, 3)
    area, variance = np.square(contact_m, dtype=np.float32)[:, None, None], sigma_m**2 + 1e-6
    # The constants are fitted to the exact mass. The offset then follows from the integral.
    ratio = variance / area
    width = 2 * variance + 1.087 * area * np.sqrt(ratio) / (1 + 4.82 * ratio)
    height = 1 + 1.34 * ratio
    sharpness = area / (width * height)
    offset = sharpness + np.log(-np.expm1(-sharpness))
    rows[WEIGHT], rows[SLOPE], rows[OFFSET] = weight * height, 1 / width, offset
    rows[X], rows[Y] = x_m + xy_m[:, 0, None, None], y_m + xy_m[:, 1, None, None]
    rows[REACH_SQUARED] = width * (offset + np.log(rows[WEIGHT] / _NEGLIGIBLE + 1e-30))
    rows[WIDENESS] = variance / (variance + area)
    return table


def exact_chances(components: np.ndarray, xy_m: np.ndarray, contact_m: float) -> np.ndarray:
    """One mixture's mass (points,) within `contact_m` of each point (points, 2), for the tests."""
    from scipy.stats import ncx2

    weight, x_m, y_m, sigma_m = components.astype(float)
    squares = (xy_m[:, :1] - x_m) ** 2 + (xy_m[:, 1:] - y_m) ** 2
    return ncx2.cdf((contact_m / sigma_m) ** 2, 2, squares / sigma_m**2) @ weight


@_fast
def _bound(points: np.ndarray, box: np.ndarray) -> None:
    """Put in `box` the low x, low y, high x and high y of points ([x, y, ...], BLOCK)."""
    for axis in range(2):
        low = high = points[axis, 0]
        for i in range(BLOCK):
            low, high = min(low, points[axis, i]), max(high, points[axis, i])
        box[axis], box[axis + 2] = low, high


@kernel(fastmath=True, inline="always")
def _matters(table: np.ndarray, k: int, box: np.ndarray, margin_m: float) -> bool:
    """Whether a Gaussian reaches a box from `_bound`, widened by a margin."""
    gap_x = max(box[0] - margin_m - table[X, k], table[X, k] - box[2] - margin_m, 0)
    gap_y = max(box[1] - margin_m - table[Y, k], table[Y, k] - box[3] - margin_m, 0)
    return gap_x * gap_x + gap_y * gap_y < table[REACH_SQUARED, k]


@_fast
def _outline_distances(
    x: np.float32, y: np.float32, poses: np.ndarray, outline: np.ndarray, work: np.ndarray
) -> None:
    """Put in `work[0]` a point's distance from the outline at each pose, negative inside it."""
    for i in range(BLOCK):
        dx, dy, cos, sin = x - poses[0, i], y - poses[1, i], poses[2, i], poses[3, i]
        work[0, i], work[1, i] = 1e12, 1
        work[2, i], work[3, i] = cos * dx + sin * dy, cos * dy - sin * dx
    for corner in range(len(outline)):
        start_x, start_y = outline[corner - 1, 0], outline[corner - 1, 1]
        edge_x, edge_y = outline[corner, 0] - start_x, outline[corner, 1] - start_y
        end_y, per_square = outline[corner, 1], _ONE / (edge_x * edge_x + edge_y * edge_y)
        for i in range(BLOCK):
            dx, dy = work[2, i] - start_x, work[3, i] - start_y
            along = min(max((dx * edge_x + dy * edge_y) * per_square, _ZERO), _ONE)
            off_x, off_y = dx - along * edge_x, dy - along * edge_y
            work[0, i] = min(work[0, i], off_x * off_x + off_y * off_y)
            # A point is inside if a ray from it crosses an odd number of edges.
            spanned = (start_y > work[3, i]) != (end_y > work[3, i])
            crossed = spanned & ((dy * edge_x - dx * edge_y) * edge_y > _ZERO)
            work[1, i] = -work[1, i] if crossed else work[1, i]
    for i in range(BLOCK):
        work[0, i] = work[1, i] * np.sqrt(work[0, i])


@kernel(fastmath=True, error_model="numpy", inline="always")
def _curve(square: np.float32, slope: np.float32, offset: np.float32) -> np.float32:
    return _ONE / (_ONE + fast_exp(square * slope - offset))


@_fast
def along_trajectories(
    table: np.ndarray,
    existence: np.ndarray,
    drift_m: np.ndarray,
    turnover_per_m: np.ndarray,
    poses: np.ndarray,
    outline: np.ndarray,
    inset_m: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The chance of touching anyone at each step (blocks, steps, BLOCK), and at any step.

    A pedestrian's steps are far from independent. The chance of ever touching them is at least
    the highest chance at one step. It grows beyond that only as the robot sweeps new ground under
    their wide Gaussians: a narrow one is either in the robot's way or not.

    Args:
        table: From `tabulate`.
        existence: (n,)
        drift_m: (n, steps, [x, y, sigma]) how each mixture's mean and width moved in each step.
        turnover_per_m: (n,) the share of the contact area that is new after a metre's sweep.
        poses: (blocks, steps, [x, y, cos, sin], BLOCK) of the robot. A disc needs only x and y.
        outline: (corners, 2) the footprint, or (0, 2) for a disc.
        inset_m: (n,) added to the distance from the outline to get the distance from the centre
            of a disc with the same contact area.
    """
    blocks, steps = poses.shape[:2]
    free, ever_free = np.ones((blocks, steps, BLOCK), np.float32), np.ones((blocks, BLOCK))
    boxes, work = np.empty((steps, 4), np.float32), np.empty((4, BLOCK), np.float32)
    now, wide = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    peak, swept = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    margin_m = np.sqrt((outline**2).sum(axis=1)).max() if len(outline) else 0.0
    for block in range(blocks):
        for step in range(steps):
            _bound(poses[block, step], boxes[step])
        for who in range(len(table)):
            peak[:], swept[:] = 0, 0
            exists, inset, turnover = existence[who], inset_m[who], turnover_per_m[who]
            for step in range(steps):
                own, here, box, met = table[who, step], poses[block, step], boxes[step], False
                for k in range(own.shape[1]):
                    if not _matters(own, k, box, margin_m):
                        continue
                    if not met:
                        now[:], wide[:], met = 0, 0, True
                    x, y, slope, offset = own[X, k], own[Y, k], own[SLOPE, k], own[OFFSET, k]
                    weight, wideness = own[WEIGHT, k], own[WIDENESS, k]
                    if len(outline):
                        _outline_distances(x, y, here, outline, work)
                        for i in range(BLOCK):
                            gap = max(work[0, i] + inset, _ZERO)
                            chance = weight * _curve(gap * gap, slope, offset)
                            now[i] += chance
                            wide[i] += chance * wideness
                    else:
                        for i in range(BLOCK):
                            dx, dy = here[0, i] - x, here[1, i] - y
                            chance = weight * _curve(dx * dx + dy * dy, slope, offset)
                            now[i] += chance
                            wide[i] += chance * wideness
                if not met:
                    continue
                before, out = poses[block, max(step - 1, 0)], free[block, step]
                drift_x, drift_y, growth = drift_m[who, step]
                for i in range(BLOCK):
                    dx = here[0, i] - before[0, i] - drift_x
                    dy = here[1, i] - before[1, i] - drift_y
                    fresh = min(turnover * np.sqrt(dx * dx + dy * dy + growth * growth), _ONE)
                    swept[i] += fresh * wide[i]
                    peak[i] = max(peak[i], now[i])
                    out[i] *= _ONE - exists * min(now[i], _ONE)
            for i in range(BLOCK):
                # What is swept comes out of the mass that the peak has not yet counted.
                rest = max(_ONE - peak[i], np.float32(1e-6))
                missed = rest * fast_exp(-swept[i] / rest)
                ever_free[block, i] *= _ONE - exists * (_ONE - missed)
    return _ONE - free, 1 - ever_free


@_fast
def _anyone(table: np.ndarray, counts: np.ndarray, points: np.ndarray, work: np.ndarray) -> None:
    """Put in `work[0]` the chance of touching anyone at points ([x, y], BLOCK), at one time."""
    box = work[2]
    _bound(points, box)
    work[0] = 0
    for who in range(len(table)):
        own, met = table[who], False
        for k in range(own.shape[1]):
            if not _matters(own, k, box, 0.0):
                continue
            if not met:
                work[1], met = 0, True
            x, y, slope, offset = own[X, k], own[Y, k], own[SLOPE, k], own[OFFSET, k]
            weight = own[WEIGHT, k] * counts[who]
            for i in range(BLOCK):
                dx, dy = points[0, i] - x, points[1, i] - y
                work[1, i] += weight * _curve(dx * dx + dy * dy, slope, offset)
        if met:
            for i in range(BLOCK):
                work[0, i] += (_ONE - work[0, i]) * min(work[1, i], _ONE)


@_fast
def while_present(
    table: np.ndarray, counts: np.ndarray, step_s: float, cells: np.ndarray, fade_per_s: float
) -> np.ndarray:
    """For each cell, the highest chance of touching anyone while the robot may be there.

    Args:
        table: From `tabulate`, but with time as the first axis.
        counts: (n,) how much each pedestrian counts, which may be more than 1.
        step_s: The table's times are the multiples of this, from 0.
        cells: ([x, y, arrival, departure], cells), with times in seconds. It is quickest if the
            cells that share a time are near those before them in the array.
        fade_per_s: A chance counts less by this rate, the longer after the arrival it comes.
    """
    xs, ys, arrival_s, departure_s = cells[0], cells[1], cells[2], cells[3]
    out, due = np.zeros(len(xs), np.float32), np.empty(len(xs), np.int64)
    points, work = np.empty((2, BLOCK), np.float32), np.empty((3, BLOCK), np.float32)
    for step in range(len(table)):
        time_s, count = step * step_s, 0
        for cell in range(len(xs)):
            due[count] = cell
            count += (arrival_s[cell] < time_s + step_s) & (departure_s[cell] > time_s - step_s)
        for first in range(0, count, BLOCK):
            for i in range(BLOCK):
                cell = due[min(first + i, count - 1)]
                points[0, i], points[1, i] = xs[cell], ys[cell]
            _anyone(table[step], counts, points, work)
            for i in range(min(BLOCK, count - first)):
                cell = due[first + i]
                # Easing in and out over a step keeps the steps from showing as rings.
                outside_s = max(arrival_s[cell] - time_s, time_s - departure_s[cell], 0)
                faded = fast_exp(np.float32(-fade_per_s * max(time_s - arrival_s[cell], 0)))
                out[cell] = max(out[cell], (1 - outside_s / step_s) * faded * work[0, i])
    return out
