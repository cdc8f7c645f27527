"""The last half minute of each pedestrian, and how people have behaved at this site.

Four seconds cannot tell a pause from a long wait, or a winding stroll from a commute.
"""

from dataclasses import dataclass, field

import numpy as np

from drfnet_ros.scene.complex_plane import as_complex

LONG_PAST_S = 32  # positions kept for each pedestrian, one for each whole second
HABITS = 3
_FORGET_AFTER = 300  # person-seconds of evidence; older evidence then fades
_WALKING_M, _STANDING_M, _STAYED_M = 1.0, 0.4, 0.7


@dataclass(frozen=True)
class LongPast:
    """The state at one whole second.

    Attributes:
        serials: (n,) sorted, of everyone seen lately.
        xy_m: (n, LONG_PAST_S) positions as x + iy, newest first; NaN where they were not seen.
        habits: (HABITS, [sum, count]) of how far walkers strayed from a straight line, how often
            walkers stopped, and how often those who stood stayed put, each over 4 s.
    """

    serials: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    xy_m: np.ndarray = field(default_factory=lambda: np.zeros((0, LONG_PAST_S), complex))
    habits: np.ndarray = field(default_factory=lambda: np.zeros((HABITS, 2)))

    def of(self, serials: np.ndarray) -> np.ndarray:
        """The rows of `xy_m` for some tracks; all NaN for one that is new."""
        if not len(self.serials):
            return np.full((len(serials), LONG_PAST_S), np.nan, complex)
        rows = self.serials.searchsorted(serials).clip(max=len(self.serials) - 1)
        return np.where((self.serials[rows] == serials)[:, None], self.xy_m[rows], np.nan)

    def advanced(self, seconds: int, serials: np.ndarray, xy_m: np.ndarray) -> "LongPast":
        """The state some seconds later, when these pedestrians were at these positions (n, 2)."""
        lately = ~np.isnan(self.xy_m[:, :8]).all(axis=1)
        everyone = np.union1d(self.serials[lately], serials)
        past_m = np.full((len(everyone), LONG_PAST_S), np.nan, complex)
        past_m[:, seconds:] = self.of(everyone)[:, : max(LONG_PAST_S - seconds, 0)]
        past_m[everyone.searchsorted(serials), 0] = as_complex(xy_m)
        habits = self.habits + _observed_habits(past_m)
        habits *= _FORGET_AFTER / np.maximum(habits[:, 1:], _FORGET_AFTER)
        return LongPast(everyone, past_m, habits)

    def moved(self, correction: np.ndarray) -> "LongPast":
        """The same past after a planar transform (3 x 3)."""
        turn, _, shift = (1, 1j) @ correction[:2]
        return LongPast(self.serials, self.xy_m * turn + shift, self.habits)


def _observed_habits(past_m: np.ndarray) -> np.ndarray:
    """Compare everyone's last 4 s with the 2 s before them."""
    past_m = past_m[np.isfinite(past_m[:, [0, 1, 4, 6]]).all(axis=1)]
    before_m, since_m = past_m[:, 4] - past_m[:, 6], past_m[:, 0] - past_m[:, 4]
    walked, stood = abs(before_m) > _WALKING_M, abs(before_m) < _STANDING_M
    stray = abs(since_m[walked] / (2 * before_m[walked]) - 1)
    evidence = (
        np.log(stray.clip(0.03, 2) / 0.2),
        abs(past_m[walked, 0] - past_m[walked, 1]) < _STANDING_M,
        abs(since_m[stood]) < _STAYED_M,
    )
    return np.array([(values.sum(), len(values)) for values in evidence], float)
