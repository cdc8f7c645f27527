"""Everyone's merged occupancy at some steps, kept in whatever form drew it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from drfnet_ros.forecast import lattice
from drfnet_ros.forecast.canvas import Canvas, copy_planes, raise_peaks
from drfnet_ros.forecast.codes import OCCUPANCY_FLOOR, code_differences, code_of
from drfnet_ros.forecast.grid import Window
from drfnet_ros.forecast.simd import WIDTH
from drfnet_ros.forecast.workers import share_out

# Tails are cut where a cell's mass, once spread over a body, falls below the message's floor.
OCCUPANCY_CUT = 2e-6
Piece = Callable[[], np.ndarray]


class Occupancy(Protocol):
    window: Window
    steps: Sequence[int]

    def values(self) -> np.ndarray:
        """(steps, rows, columns)"""

    def peak(self, steps: range) -> np.ndarray:
        """The maximum (rows, columns) over some of its steps."""

    def pieces(self) -> list[Piece]:
        """Jobs whose results, end to end, are the differences between all the values' codes."""


class HostOccupancy:
    def __init__(
        self, fields: Sequence[lattice.Field], steps: Sequence[int], window: Window, threads: int
    ) -> None:
        self.window, self.steps, self._threads = window, steps, threads
        # The last steps cost the most, so their groups are the full ones, and are drawn first.
        groups = [slice(max(end - WIDTH, 0), end) for end in range(len(steps), 0, -WIDTH)]

        def draw(group: slice) -> Canvas:
            canvas, chosen = Canvas.blank(window), np.array(steps[group], np.int64)
            for field in fields:
                lattice.add_bodies(field, chosen, OCCUPANCY_CUT, canvas)
            return canvas

        self._drawn = list(zip(share_out(draw, groups, threads), groups, strict=True))

    def values(self) -> np.ndarray:
        out = np.empty((len(self.steps), self.window.height, self.window.width), np.float32)
        share_out(lambda one: copy_planes(one[0], out[one[1]]), self._drawn, self._threads)
        return out

    def peak(self, steps: range) -> np.ndarray:
        out = np.zeros((self.window.height, self.window.width), np.float32)
        for canvas, group in self._drawn:
            if lanes := [lane for lane, step in enumerate(self.steps[group]) if step in steps]:
                raise_peaks(canvas, np.array(lanes), out)
        return out

    def pieces(self) -> list[Piece]:
        pieces: list[Piece] = []
        before = 0
        for (_, _, cells, spans), group in reversed(self._drawn):
            lanes = group.stop - group.start
            pieces.append(partial(code_differences, cells, spans, lanes, OCCUPANCY_FLOOR, before))
            reaches_end = spans[-1, 1] == self.window.width
            before = code_of(cells[-1, -1, lanes - 1], OCCUPANCY_FLOOR) if reaches_end else 0
        return pieces
