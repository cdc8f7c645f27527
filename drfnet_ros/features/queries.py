"""What the network is told about each pedestrian, built the same way to forecast and to train."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from drfnet_ros.features.layout import grid_layout
from drfnet_ros.features.long_past import long_past_features
from drfnet_ros.features.tile_format import TILE_M
from drfnet_ros.features.track import heading_rad, rotation_to_local, track_features
from drfnet_ros.scene.complex_plane import as_complex
from drfnet_ros.scene.lights import Light
from drfnet_ros.scene.motion import MEMORY_COLUMNS, Motion
from drfnet_ros.scene.semantic_map import SemanticMap

if TYPE_CHECKING:
    from drfnet_ros.features.tiles import Tiles
    from drfnet_ros.scene.state import Snapshot

Array = Any  # a NumPy array as built here, and a tensor once a backend has moved it
_STEPPING_OUT_S, _MOVING_MPS = 0.6, 0.3


class Queries(NamedTuple):
    """The n pedestrians to forecast.

    Attributes:
        xy_m: (n, 2) float64 positions in the map's frame.
        to_local: (n, 2, 2) from the map's axes to each one's own.
        layout: (n, 3) from `grid_layout`.
        track: (n, TRACK_FEATURES) their past. The first two are the velocity in their own frame.
        slots: (n, 9) int64, the surrounding 3 x 3 map tiles.
        in_tile_m: (n, 2) float64 positions from the corner of the middle tile.
        light_start: (n,) int64, where their map's lights begin in the table; -1 hides the lights.
        memory: (n, MEMORY_MATCHES, MEMORY_COLUMNS) from `memory_vectors`.
    """

    xy_m: Array
    to_local: Array
    layout: Array
    track: Array
    slots: Array
    in_tile_m: Array
    light_start: Array
    memory: Array

    def rows(self, chosen: np.ndarray | slice) -> "Queries":
        return Queries._make(part[chosen] for part in self)


class Pasts(NamedTuple):
    """All that is known of how n pedestrians have moved.

    Attributes:
        motion: The last 4 s.
        yaw_rad: (n,) the way each body faces, or NaN.
        usual_roughness_m: (2,) or (n, 2), from `Actors.usual_roughness_m`.
        long_past_m: (n, LONG_PAST_S) from `LongPast.of`.
        habits: `LongPast.habits`, for all or for each.
    """

    motion: Motion
    yaw_rad: np.ndarray
    usual_roughness_m: np.ndarray
    long_past_m: np.ndarray
    habits: np.ndarray


def build_queries(snapshot: "Snapshot", tiles: "Tiles") -> Queries:
    """The queries for all of a snapshot's pedestrians. This draws any tile that they need."""
    actors, rows, memory = snapshot.actors, snapshot.pedestrians, snapshot.memory
    motion, yaw_rad, serials = actors.motion[rows], actors.yaw_rad[rows], actors.serials[rows]
    slots = tiles.slots_around(snapshot.semantic_map, motion.xy_m)
    in_tile_m = motion.xy_m - np.floor(motion.xy_m / TILE_M) * TILE_M
    light_start = np.zeros(len(rows), np.int64)
    if snapshot.lights:
        # A red light must not take crossing mass from someone who is already stepping out.
        soon_m = in_tile_m + _STEPPING_OUT_S * motion.velocity_mps
        moving = np.hypot(*motion.velocity_mps.T) > _MOVING_MPS
        light_start[moving & tiles.inside("road", slots, soon_m)] = -1
    nearest = memory.nearest(motion.xy_m, serials)
    long_past = snapshot.long_past
    return assemble_queries(
        Pasts(motion, yaw_rad, actors.usual_roughness_m(), long_past.of(serials), long_past.habits),
        to_local=rotation_to_local(heading_rad(motion, yaw_rad)),
        slots=slots,
        in_tile_m=in_tile_m,
        light_start=light_start,
        memory=memory_vectors(memory.rows, len(memory.rows), nearest, motion.xy_m),
    )


def assemble_queries(pasts: Pasts, to_local: np.ndarray, **surroundings: np.ndarray) -> Queries:
    """Turn the pasts into features. `surroundings` are the last four fields of `Queries`."""
    motion = pasts.motion
    last_seen_m = as_complex(motion.xy_m - motion.velocity_mps * motion.unseen_s[:, None])
    track = np.hstack(
        [
            track_features(motion, pasts.yaw_rad, to_local, pasts.usual_roughness_m),
            long_past_features(pasts.long_past_m - last_seen_m[:, None], to_local, pasts.habits),
        ]
    )
    layout = grid_layout(np.hypot(track[:, 0], track[:, 1]))
    return Queries(
        motion.xy_m, to_local.astype(np.float32, order="C"), layout, track, **surroundings
    )


def memory_vectors(
    rows: np.ndarray, end: np.ndarray | int, back: np.ndarray, xy_m: np.ndarray
) -> np.ndarray:
    """The trajectory memory rows `back` before `end`, relative to each position; 0 for none."""
    if not len(rows):
        return np.zeros((*back.shape, MEMORY_COLUMNS), np.float32)
    chosen = rows.take(end - back, axis=0, mode="clip")
    chosen[..., 0] -= xy_m[:, :1]
    chosen[..., 1] -= xy_m[:, 1:]
    chosen[back == 0] = 0
    return chosen.astype(np.float32)


def light_table(semantic_map: SemanticMap, lights: Mapping[str, Light]) -> np.ndarray:
    """Each light's state, by the map's signal number."""
    table = np.zeros(len(semantic_map.signals) + 1, np.uint8)
    for name in lights.keys() & semantic_map.signals.keys():
        table[semantic_map.signals[name]] = lights[name]
    return table
