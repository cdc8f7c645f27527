"""A pedestrian's paths, chosen and ranked for the way that Autoware's planner reads them.

- `run_out` reads only the paths that tie for the top confidence. Those are called heeded here.
- `obstacle_stop`, slow-down and cruise read only the first of them.
- The crosswalk module reads every path, whatever its confidence.

The first path is always the straight one, as in the stock predictor, so the modules that read only
that path decide as they did before.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drfnet_ros.forecast.barriers import barriers_of
from drfnet_ros.forecast.constant_velocity import straight_path_m
from drfnet_ros.forecast.crossings import crossings
from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.kernels.points import WEIGHT, gaussian_pattern, weighted_points
from drfnet_ros.forecast.kernels.walking import Barriers
from drfnet_ros.forecast.paths import fields_of, trace_paths, walk_along
from drfnet_ros.forecast.surfaces import surfaces_near
from drfnet_ros.model.config import CELL_M, STEP_S
from drfnet_ros.scene.complex_plane import as_complex

PATH_STEP_S = 0.5
PATH_TIMES_S = PATH_STEP_S * np.arange(21)
ENTRY_S = 3
ENTRY_POSES = round(ENTRY_S / PATH_STEP_S) + 1
# A path into the road is heeded from these chances of being on the road at ENTRY_S. The second is
# for those whom the stock predictor would also send there, over a crosswalk.
ENTRY_CHANCE, CROSSING_CHANCE = 0.3, 0.2
_ENTRY_POINTS = 24  # for each Gaussian of the prior
_LIKELY = 0.3  # the least weight for which one of the forecast's ways is heeded
_POSSIBLE = 0.1  # a less likely way is left out, or the crosswalk module would yield to it
_STOPPED_MPS = 0.25  # as in run_out
_SAME_M = 0.5
# Confidences before they are scaled to sum to 1.
_HEEDED, _UNHEEDED, _LEAST = 1.0, 0.5, 0.02


class PlannerPaths(NamedTuple):
    """Positions (paths, 21, 2) at `PATH_TIMES_S`, most confident first. Confidences sum to 1."""

    xy_m: np.ndarray
    confidence: np.ndarray


class _Candidates(NamedTuple):
    """The paths of many pedestrians: whose each is (m,), its positions, and its confidence."""

    who: np.ndarray
    xy_m: np.ndarray
    score: np.ndarray


def planner_paths(forecast: Forecast, indices: np.ndarray) -> list[PlannerPaths]:
    """The paths of some pedestrians, by their indices in `Forecast.ids`."""
    if not len(indices := np.asarray(indices, np.int64)):
        return []
    starts_m, velocities = forecast.xy_m[indices], as_complex(_velocity_mps(forecast)[indices])
    forecast_ways = _straight_and_likeliest(forecast, indices, velocities)
    who, offsets = crossings(forecast.snapshot, as_complex(starts_m), velocities, PATH_TIMES_S[1:])
    across = _Candidates(who, _poses(forecast, indices[who], offsets), np.full(len(who), _UNHEEDED))
    groups = [forecast_ways, across]
    if not forecast.snapshot.semantic_map.layers.isdisjoint(("road", "crosswalk")):
        groups += [_heed_road_entries(forecast, indices, velocities, forecast_ways, across)]

    who, xy_m, score = map(np.concatenate, zip(*groups, strict=True))
    order = np.lexsort((-score, who))  # a stable sort, so the straight path stays first
    xy_m, confidence = xy_m[order], (score / np.bincount(who, score)[who])[order]
    bounds = [0, *np.bincount(who).cumsum().tolist()]
    return [PlannerPaths(xy_m[a:b], confidence[a:b]) for a, b in pairwise(bounds)]


def _velocity_mps(forecast: Forecast) -> np.ndarray:
    """The tracker's own velocity, which the stock predictor uses, or else the track's."""
    motion = forecast.motion
    estimated_mps = straight_path_m(motion, np.ones(1))[:, 0]
    return np.where(np.isnan(motion.reported_mps), estimated_mps, motion.reported_mps)


def _fences(forecast: Forecast) -> Barriers:
    """Every barrier of the map, even where a track has passed one: Autoware trusts its map."""
    return barriers_of(forecast.snapshot.semantic_map)


def _poses(
    forecast: Forecast, indices: np.ndarray, offsets: np.ndarray, steers: bool = True
) -> np.ndarray:
    """Positions (m, 21, 2) from now on, given where each one wants to go (m, 20), as x + iy."""
    later_m = walk_along(forecast, indices, offsets, PATH_STEP_S, _fences(forecast), steers=steers)
    return np.concatenate([forecast.xy_m[indices, None], later_m], axis=1)


def _straight_and_likeliest(
    forecast: Forecast, indices: np.ndarray, velocities: np.ndarray
) -> _Candidates:
    """Each one's straight path, then those of the forecast's ways that differ from earlier ones."""
    ways = trace_paths(forecast, indices, step_s=PATH_STEP_S, barriers=_fences(forecast))
    straight_m = _poses(forecast, indices, velocities[:, None] * PATH_TIMES_S[1:], steers=False)
    xy_m = straight_m[:, None].repeat(1 + ways.weights.shape[1], axis=1)
    xy_m[:, 1:, 1:] = ways.xy_m
    score = np.full(xy_m.shape[:2], _HEEDED)
    unlikely = _UNHEEDED * ways.weights * (ways.weights >= _POSSIBLE)
    score[:, 1:] = np.where(ways.weights >= _LIKELY, _HEEDED, unlikely)
    points = as_complex(xy_m[:, :, ::2])
    for later in range(1, xy_m.shape[1]):
        same = (np.abs(points[:, :later] - points[:, later, None]) < _SAME_M).all(axis=2)
        score[same.any(axis=1), later] = 0
    who, slot = score.nonzero()
    return _Candidates(who, xy_m[who, slot], score[who, slot])


def _heed_road_entries(
    forecast: Forecast,
    indices: np.ndarray,
    velocities: np.ndarray,
    ways: _Candidates,
    across: _Candidates,
) -> _Candidates:
    """Rescore the paths that step into the road, and return new ones for those who lack one."""
    semantic_map, starts_m = forecast.snapshot.semantic_map, forecast.xy_m[indices]
    on_road = surfaces_near(semantic_map, starts_m, starts_m) > 0
    chance, goals = np.zeros(len(indices)), np.zeros(len(indices), complex)
    chance[~on_road], goals[~on_road] = entry_chance(forecast, indices[~on_road])

    def enters(paths: _Candidates) -> np.ndarray:
        surfaces = surfaces_near(semantic_map, starts_m[paths.who], paths.xy_m[:, :ENTRY_POSES])
        return surfaces.any(axis=1) & ~on_road[paths.who]

    way_enters, crossing_enters = enters(ways), enters(across)
    crosses = np.isin(np.arange(len(indices)), across.who[crossing_enters])
    likely = chance >= np.where(crosses, CROSSING_CHANCE, ENTRY_CHANCE)
    under_way = on_road & (np.abs(velocities) > _STOPPED_MPS)
    across.score[(crossing_enters & likely[across.who]) | under_way[across.who]] = _HEEDED
    ranked = way_enters & (np.diff(ways.who, prepend=-1) == 0)  # all but the straight paths
    doubted = np.maximum(_UNHEEDED * chance, _LEAST)
    ways.score[ranked] = np.where(likely, _HEEDED, doubted)[ways.who[ranked]]

    likely[ways.who[way_enters]] = False
    who = np.flatnonzero(likely & ~crosses)
    xy_m = _poses(forecast, indices[who], goals[who, None] * PATH_TIMES_S[1:] / ENTRY_S)
    return _Candidates(who, xy_m, np.full(len(who), _HEEDED))


def entry_chance(forecast: Forecast, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The chance (n,) of being on the road at `ENTRY_S`, and the likeliest way there, as x + iy."""
    chance, goals = np.zeros(len(indices)), np.zeros(len(indices), complex)
    step, pattern = round(ENTRY_S / STEP_S) - 1, gaussian_pattern(_ENTRY_POINTS)
    for field, rows, at, starts_m in fields_of(forecast, indices):
        points = weighted_points(field, rows, step, pattern)
        local_m, corners_m = points[:, :2].swapaxes(1, 2), field.cell[rows] * CELL_M
        surfaces = surfaces_near(
            forecast.snapshot.semantic_map, corners_m, local_m + corners_m[:, None]
        )
        weights = points[:, WEIGHT] * (surfaces > 0)
        chance[at] = weights.sum(axis=1)
        # The mean may lie between two roads, so the point on a road that is nearest to it is taken.
        offsets = as_complex(local_m) - as_complex(starts_m)[:, None]
        mean = (weights * offsets).sum(axis=1) / np.maximum(chance[at], 1e-9)
        nearest = np.where(weights > 0, np.abs(offsets - mean[:, None]), np.inf).argmin(axis=1)
        goals[at] = offsets[np.arange(len(rows)), nearest]
    return chance, goals
