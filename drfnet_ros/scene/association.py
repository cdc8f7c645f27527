"""Data association: which track each observation continues.

An id is trusted while it names one object and one track, and has not jumped. Everything else is
matched by position, in one assignment: detections with no id, objects that share an id, and lost
objects that return under a new one.
"""

import numpy as np

from drfnet_ros.scene.complex_plane import as_complex, as_xy
from drfnet_ros.scene.motion import or_zero, roughness
from drfnet_ros.scene.nearest import NearestPoints
from drfnet_ros.scene.track_table import NO_ID

# These tables are indexed by kind: other, pedestrian, cyclist, vehicle.
_TOP_SPEED_MPS = np.array([60.0, 7.0, 60.0, 60.0])
_USUAL_SPEED_MPS = np.array([2.0, 1.0, 3.0, 6.0])  # along each axis, for a track with no past
_ACCELERATION_M2PS3 = np.array([0.3, 0.1, 0.5, 1.0])  # the power of white noise on the velocity
_JUMP_M = 2.5
_EARLY_JUMP_M = np.array([2.5, 1.0, 2.5, 2.5])

# Costs are negative log likelihoods, checked on the training and validation scenes.
_NEW_TRACK_COST = 7.0
_OTHER_LABEL_COST = np.array([[0, 2, 2, 2], [2, 0, 2, 5], [2, 2, 0, 3], [2, 5, 3, 0]])
_FLICKER_S = 0.5  # after a longer gap, another label more and more means another object
_SAME_ID_BONUS = 1.0
_MISSING_COST = 0.5  # times the logarithm of the frames that a track has missed
_YOUNG_COST = 1.0  # divided by a track's sightings
_TAIL = 4.0  # degrees of freedom of the Student's t distribution of errors

# A track's noise is judged by its roughness: how far it strays from a smooth line.
_NOISE_PER_ROUGHNESS = 0.5
_LEAST_NOISE_M = 0.04
_UNKNOWN_ROUGHNESS_M = 0.3
_FIT_POINTS = 10
_CANDIDATES = 8  # the nearest tracks that each observation is compared with


def reach_m(kinds: np.ndarray, gap_s: np.ndarray | float) -> np.ndarray:
    """How far an id may move in a time before that counts as a jump."""
    return _JUMP_M + _TOP_SPEED_MPS[kinds] * gap_s


def associate(
    seen: np.ndarray, tracks: np.ndarray, stamp_s: float, due: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Match a frame's observations (n,) to tracks (m,).

    Args:
        seen: `OBSERVATION` rows.
        tracks: `TRACK` rows.
        stamp_s: The time of the observations.
        due: (m,) the tracks whose tracker is due to report them again. The others belong to a
            second tracker, and are given to no other id.
        kept: (m,) the tracks that may still be continued.

    Returns:
        The row (n,) of each observation's track, or -1; and which tracks (m,) their id has left
        by a jump.
    """
    jumped = np.zeros(len(tracks), bool)
    if not len(tracks):
        return np.full(len(seen), -1), jumped
    rows = _match_by_id(seen, tracks, stamp_s, due)
    rows[~kept[rows]] = -1
    placed = np.isfinite(seen["pose"][:, 0])
    (doubtful,) = ((rows < 0) & placed & (seen["source_row"] >= 0)).nonzero()
    if not len(doubtful):
        return rows, jumped

    free = kept & (tracks["source_row"] >= 0)  # the robot is known only by its id
    free[rows[rows >= 0]] = False
    if not placed.all():
        # Someone who is still reported, with a bad position, has not become someone else.
        unplaced = np.setdiff1d(seen["id_hash"][~placed], [NO_ID, *seen["id_hash"][placed]])
        free &= ~np.isin(tracks["id_hash"], unplaced)
    given = seen["id_hash"][doubtful]
    sole = given != NO_ID
    if sole.any():
        _, group, sharers = np.unique(given, return_inverse=True, return_counts=True)
        sole &= sharers[group] == 1
    found = _match_by_position(seen.take(doubtful), sole, tracks, stamp_s, due, free)
    rows[doubtful], free[found[found >= 0]] = found, False

    moved = set(given[sole & ((found < 0) | tracks["replaced"][found])].tolist())
    (left,) = (free & due).nonzero()
    jumped[left] = [held in moved for held in tracks["id_hash"][left].tolist()]
    return rows, jumped


def _match_by_id(
    seen: np.ndarray, tracks: np.ndarray, stamp_s: float, due: np.ndarray
) -> np.ndarray:
    """For each observation, the row of the only track with its id, or -1 if there is doubt."""
    order = tracks["id_hash"].argsort()
    held, given = tracks["id_hash"][order], seen["id_hash"]
    first = held.searchsorted(given)
    rows = order.take(first, mode="clip")
    sole = (held.searchsorted(given, "right") - first == 1) & (given != NO_ID)
    sole &= np.bincount(rows[sole], minlength=len(tracks))[rows] == 1
    return np.where(sole & _within_reach(seen, slice(None), tracks, rows, stamp_s, due), rows, -1)


def _match_by_position(
    seen: np.ndarray,
    sole: np.ndarray,
    tracks: np.ndarray,
    stamp_s: float,
    due: np.ndarray,
    free: np.ndarray,
) -> np.ndarray:
    """For each observation, the row of the track among `free` that it continues, or -1.

    It is the assignment with the highest likelihood, in which any observation may start a track.
    `sole` marks the observations that have an id of their own.
    """
    (rows,) = free.nonzero()
    if not len(rows):
        return np.full(len(seen), -1)
    expected_m, variance_m2 = _expect(tracks, rows, stamp_s)
    count = min(_CANDIDATES, len(rows))
    xy_m = seen["pose"][:, :2]
    nearest = NearestPoints(as_xy(expected_m)).query(xy_m, count, np.inf)
    distance_m = abs(expected_m[nearest] - as_complex(xy_m)[:, None])
    near, variance_m2 = rows[nearest], variance_m2[nearest]

    cost = np.log(2 * np.pi * variance_m2)
    cost += (_TAIL / 2 + 1) * np.log1p(distance_m**2 / (_TAIL * variance_m2))
    gap_s = np.abs(stamp_s - tracks["stamp_s"][:, 0])
    label_cost = _OTHER_LABEL_COST[seen["kind"][:, None], tracks["kind"][near]]
    cost += label_cost * np.maximum(gap_s[near] / _FLICKER_S, 1)
    skipped = gap_s / tracks["period_s"]
    doubt = _MISSING_COST * np.log(np.fmax(skipped, 1)) + _YOUNG_COST / tracks["sightings"]
    cost += doubt[near]

    given = seen["id_hash"][:, None]
    same_id = tracks["id_hash"][near] == given
    cost -= _SAME_ID_BONUS * (same_id & (given != NO_ID))
    if (trusted := same_id & sole[:, None]).any():
        # An id that is alone in its frame is trusted as far as usual, whoever else once held it.
        trusted &= _within_reach(seen, np.s_[:, None], tracks, near, stamp_s, due)
        cost[trusted] = np.minimum(cost[trusted], _NEW_TRACK_COST - 1)
    allowed = (same_id | due[near]) & (cost < _NEW_TRACK_COST)
    return np.append(rows, -1)[_assign(cost - _NEW_TRACK_COST, nearest, allowed, len(rows))]


def usual_roughness_m(roughness_m: np.ndarray) -> float:
    """The median over the tracks that are long enough to show how noisy their tracker is."""
    shown_m = np.sort(roughness_m[roughness_m > 0])
    return shown_m[len(shown_m) // 2] if len(shown_m) else 0.0


def _within_reach(
    seen: np.ndarray,
    index: slice | tuple,
    tracks: np.ndarray,
    rows: np.ndarray,
    stamp_s: float,
    due: np.ndarray,
) -> np.ndarray:
    """Whether `seen[index]` could be where the tracks in `rows` have moved to.

    An id that comes before it is due is probably a second tracker's, so it must lie closer.
    """
    stamps_s, then = tracks["stamp_s"], 0
    if (stamps_s[:, 0] > stamp_s).any():
        # An older frame is compared with where each track was at its time.
        then = np.fmin(np.abs(stamps_s - stamp_s), np.inf).argmin(axis=1)[rows]
    step_m = seen["pose"][index][..., :2] - tracks["pose"][rows, then, :2]
    kinds, gap_s = tracks["kind"][rows], np.abs(stamp_s - stamps_s[rows, then])
    limit_m = np.where(due[rows], _JUMP_M, _EARLY_JUMP_M[kinds]) + _TOP_SPEED_MPS[kinds] * gap_s
    return np.hypot(step_m[..., 0], step_m[..., 1]) <= limit_m


def _expect(tracks: np.ndarray, rows: np.ndarray, stamp_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each track should be observed now, as x + iy, and the variance along each axis.

    This is a weighted least-squares fit of a constant velocity, which trusts older observations
    less. It gives nearly what a Kalman filter would, but costs nothing while ids can be trusted.
    """
    stamps_s, poses = tracks["stamp_s"][rows, :_FIT_POINTS], tracks["pose"][rows, :_FIT_POINTS]
    kinds, reported_mps = tracks["kind"][rows], tracks["velocity_mps"][rows]
    age_s, ahead_s = stamps_s[:, :1] - stamps_s, stamp_s - stamps_s[:, 0]
    own_m, points = roughness(age_s, poses), np.isfinite(age_s).sum(axis=1)
    usual_m = usual_roughness_m(own_m) if (points > 2).any() else _UNKNOWN_ROUGHNESS_M
    rough_m = usual_m + (own_m - usual_m) * np.maximum(points - 2, 0) / (points + 2)
    noise_m2 = _LEAST_NOISE_M**2 + (_NOISE_PER_ROUGHNESS * rough_m) ** 2
    noise_m2 = np.fmax(noise_m2, tracks["position_std_m"][rows].clip(max=0.5) ** 2)
    wander = _ACCELERATION_M2PS3[kinds] / 3

    weight = or_zero(1 / (noise_m2[:, None] + wander[:, None] * age_s * age_s * age_s))
    age_s = or_zero(age_s)
    xy_m = poses[..., 0] + 1j * poses[..., 1]
    offset_m = or_zero(xy_m - xy_m[:, :1])
    total = weight.sum(axis=1)
    mean_age_s = (weight * age_s).sum(axis=1) / total
    lever = weight * (mean_age_s[:, None] - age_s)
    prior = (np.where(np.isnan(reported_mps[:, 0]), 1, 2) / _USUAL_SPEED_MPS[kinds]) ** 2
    precision = prior - (lever * age_s).sum(axis=1)
    prior_mps = as_complex(or_zero(reported_mps))
    velocity_mps = ((lever * offset_m).sum(axis=1) + prior * prior_mps) / precision

    lead_s = ahead_s + mean_age_s
    expected_m = xy_m[:, 0] + (weight * offset_m).sum(axis=1) / total + velocity_mps * lead_s
    variance_m2 = noise_m2 + 1 / total + lead_s**2 / precision + wander * np.abs(ahead_s) ** 3
    return expected_m, variance_m2


def _assign(cost: np.ndarray, columns: np.ndarray, allowed: np.ndarray, width: int) -> np.ndarray:
    """Give each row one of its allowed `columns`, or `width` for none, at the least total cost."""
    count = len(cost)
    best = np.where(allowed, cost, np.inf).argmin(axis=1) + cost.shape[1] * np.arange(count)
    chosen = np.where(allowed.take(best), columns.take(best), width)
    if np.bincount(chosen, minlength=width)[:width].max() <= 1:
        return chosen

    # SciPy takes 20 MB, which a node that never meets a conflict is spared.
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # Each row gets a column of its own that stands for no match. The solver takes 0 for a missing
    # edge, and can cycle on rounding errors, so its weights are negative whole numbers.
    allowed = np.column_stack([allowed, np.ones(count, bool)])
    weights = np.column_stack([np.rint(100 * cost), np.zeros(count)]) - 1
    columns = np.column_stack([columns, width + np.arange(count)]).astype(np.int32)
    starts = np.append(0, allowed.sum(axis=1).cumsum()).astype(np.int32)
    graph = csr_array((weights[allowed], columns[allowed], starts), (count, width + count))
    return np.minimum(min_weight_full_bipartite_matching(graph)[1], width)
