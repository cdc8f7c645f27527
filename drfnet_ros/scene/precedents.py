"""Where earlier walkers went from each spot. It shows the paths that no map has."""

from collections import deque
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from drfnet_ros.scene.motion import PRECEDENT_AHEAD_S, PRECEDENT_COLUMNS, PRECEDENTS

CAPACITY = 8192  # over an hour of one walker
_REACH_M = 6.0
_LEAST_SPEED_MPS = 0.4
_SECONDS = np.array([0, 1, *(1 + ahead_s for ahead_s in PRECEDENT_AHEAD_S)])


@dataclass(frozen=True)
class Precedents:
    """The newest `CAPACITY` of them, oldest first.

    Attributes:
        rows: A position, the last second's way to it, and the way on to each `PRECEDENT_AHEAD_S`.
        serials: Whose track each one is from.
        total: How many there have been in all.
    """

    rows: np.ndarray = field(default_factory=lambda: np.zeros((0, PRECEDENT_COLUMNS)))
    serials: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    total: int = 0

    def nearest(self, xy_m: np.ndarray, serials: np.ndarray) -> np.ndarray:
        """The others' rows (n, PRECEDENTS) near some tracks, counted back from 1; 0 is none."""
        if not len(self.rows):
            return np.zeros((len(xy_m), PRECEDENTS), np.int64)
        _, found = self._tree.query(xy_m, PRECEDENTS, distance_upper_bound=_REACH_M)
        return (len(self.rows) - found) * (
            self.serials.take(found, mode="clip") != serials[:, None]
        )

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.rows[:, :2], balanced_tree=False, compact_nodes=False)


class Footfall:
    """Makes precedents from where each pedestrian was at each whole second."""

    def __init__(self) -> None:
        self.precedents, self.second = Precedents(), -np.inf
        self._recent: deque[dict[int, list[float]]] = deque(maxlen=int(_SECONDS[-1]) + 1)

    def interrupt(self) -> None:
        """The positions so far do not line up with those to come."""
        self._recent.clear()

    def add(self, second: int, serials: np.ndarray, xy_m: np.ndarray) -> None:
        if second != self.second + 1:
            self.interrupt()
        self.second = second
        self._recent.append(dict(zip(serials.tolist(), xy_m.tolist(), strict=True)))
        if len(self._recent) <= _SECONDS[-1]:
            return
        rows, owners = [], []
        # A path leads both ways.
        for seconds in (_SECONDS, -1 - _SECONDS):
            seen = [self._recent[at] for at in seconds]
            whole = sorted(set(seen[0]).intersection(*seen[1:]))
            points_m = np.reshape([[at[one] for at in seen] for one in whole], (-1, len(seen), 2))
            before_m, here_m = points_m[:, :1], points_m[:, 1:2]
            parts = np.hstack([here_m, here_m - before_m, points_m[:, 2:] - here_m])
            walking = np.hypot(*parts[:, 1].T) > _LEAST_SPEED_MPS
            rows.append(parts[walking].reshape(-1, PRECEDENT_COLUMNS))
            owners.append(np.array(whole, np.int64)[walking])
        old = self.precedents
        if added := sum(map(len, rows)):
            self.precedents = Precedents(
                np.concatenate([old.rows, *rows])[-CAPACITY:],
                np.concatenate([old.serials, *owners])[-CAPACITY:],
                old.total + added,
            )
