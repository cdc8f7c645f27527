"""Recordings to `Samples`, through the same history and tiles as the node."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from drfnet_ros.features.actors import ACTOR_COLUMNS, actor_table
from drfnet_ros.features.queries import light_table
from drfnet_ros.features.tile_format import TILE_CHANNELS, TILE_M, TILE_PX
from drfnet_ros.features.tiles import block_indices, draw_tile
from drfnet_ros.maps.geojson import geojson_text
from drfnet_ros.recordings.sources import ReadOptions, open_recording
from drfnet_ros.scene.complex_plane import as_complex, as_xy
from drfnet_ros.scene.lights import Light
from drfnet_ros.scene.long_past import HABITS
from drfnet_ros.scene.motion import MEMORY_COLUMNS, MEMORY_MATCHES
from drfnet_ros.scene.objects import Objects
from drfnet_ros.scene.recording import Frame, Recording
from drfnet_ros.scene.semantic_map import SemanticMap
from drfnet_ros.scene.state import SceneState, Snapshot
from drfnet_ros.scene.track_table import SPACING_S
from drfnet_ros.scene.truth import Truth, nearest_tracks
from drfnet_ros.training.samples import BACKWARDS, TRACK_GAP_S, Samples, join


def prepare(
    paths: Sequence[Path], options: ReadOptions, jobs: int = 1, backwards: bool = False
) -> Samples:
    """`backwards` adds each recording in reverse: people walk much the same way in both."""
    # Before forking: a child would wait for ever on OpenCV threads that it does not have.
    cv2.setNumThreads(1)
    with (ProcessPoolExecutor if jobs > 1 else ThreadPoolExecutor)(jobs) as pool:
        parts = pool.map(partial(_prepare_path, options, backwards), paths)
        return join(list(tqdm(parts, "preparing", len(paths), unit="recording", disable=None)))


def _prepare_path(options: ReadOptions, backwards: bool, path: Path) -> Samples:
    recording = replace(open_recording(path, options), name=str(path.resolve()))
    # A tracker's lag and a light's effect do not reverse.
    if not backwards or recording.truth is not None:
        return prepare_recording(recording)
    frames = list(recording.frames())
    parts = [prepare_recording(Recording(recording.name, frames.__iter__))]
    if not any(frame.lights for frame in frames):
        played = Recording(recording.name + BACKWARDS, partial(_reversed, frames))
        parts.append(prepare_recording(played))
    return join(parts)


def _reversed(frames: Sequence[Frame]) -> Iterator[Frame]:
    undo = None
    for frame in reversed(frames):
        one, turned = frame.objects, frame.objects.yaw_rad + np.pi
        objects = Objects(-one.stamp_s, one.ids, one.kinds, one.xy_m, turned, one.size_m)
        robot = frame.robot and replace(frame.robot, velocity_mps=None)
        yield Frame(objects, frame.semantic_map, robot=robot, correction=undo)
        undo = None if frame.correction is None else np.linalg.inv(frame.correction)


def _snapshots(recording: Recording) -> Iterator[Snapshot]:
    """They come at the spacing that the history keeps, so a run of observations is a history."""
    state, kept_s = SceneState(), -np.inf
    for frame in recording.frames():
        if state.observe_frame(frame) and abs(frame.objects.stamp_s - kept_s) >= SPACING_S:
            kept_s = frame.objects.stamp_s
            yield state.snapshot()


class _Columns:
    """Arrays that grow frame by frame."""

    def __init__(self) -> None:
        self._parts: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, **rows: ArrayLike) -> None:
        for name, values in rows.items():
            self._parts[name].append(np.array(values))

    def get(self, name: str, *shape: int, dtype: type = np.int64) -> np.ndarray:
        return np.concatenate([np.zeros((0, *shape), dtype), *self._parts[name]], dtype=dtype)


def _gather(recording: Recording) -> tuple[_Columns, list[Mapping[str, Light]], SemanticMap]:
    """Play a recording. Returns its columns, each frame's lights, and its last map."""
    columns, lights, semantic_map = _Columns(), [], SemanticMap()
    rows = memory_rows = memory_total = 0
    for number, snapshot in enumerate(_snapshots(recording)):
        actors, motion, memory = snapshot.actors, snapshot.actors.motion, snapshot.memory
        seen = snapshot.pedestrians[motion.unseen_s[snapshot.pedestrians] < SPACING_S / 2]
        reported = np.column_stack([actors.yaw_rad, motion.reported_mps, motion.reported_std_m])
        # After a restart the total begins again, with no rows.
        new = memory.rows[max(len(memory.rows) - (memory.total - memory_total), 0) :]
        memory_total, memory_rows = memory.total, memory_rows + len(new)
        columns.add(
            memory=new,
            frame_s=[actors.stamp_s],
            frame_row=[rows],
            frame_count=[len(actors.ids)],
            frame_memory=[memory_rows],
            frame_roughness_m=[actors.usual_roughness_m()],
            frame_habits=[snapshot.long_past.habits],
            frame_to_map=[((1, 1j) @ actors.correction[:2])[::2]],
            actor_xy_m=motion.xy_m,
            actor_table=actor_table(actors),
            actor_serial=actors.serials,
            seen_row=rows + seen,
            seen_frame=np.full(len(seen), number),
            seen_reported=reported[seen],
            seen_memory=memory.nearest(motion.xy_m[seen], actors.serials[seen]),
        )
        lights.append(snapshot.lights)
        rows, semantic_map = rows + len(actors.ids), snapshot.semantic_map
    return columns, lights, semantic_map


def prepare_recording(recording: Recording) -> Samples:
    """The recording's last map serves all of it."""
    columns, lights, semantic_map = _gather(recording)
    frame_s, to_map = (
        columns.get("frame_s", dtype=float),
        columns.get("frame_to_map", 2, dtype=complex),
    )
    xy_m, serial = columns.get("actor_xy_m", 2, dtype=float), columns.get("actor_serial")
    order = np.argsort(serial[columns.get("seen_row")], kind="stable")
    row, frame = columns.get("seen_row")[order], columns.get("seen_frame")[order]
    _, starts, track = np.unique(serial[row], return_index=True, return_inverse=True)

    reported = columns.get("seen_reported", 4, dtype=np.float32)[order]
    reported[:, 0] -= np.angle(to_map[frame, 0])
    seen = np.column_stack([frame_s[frame], _steady(xy_m[row], to_map[frame])])
    timeline, _ = _end_to_end(np.split(seen, starts[1:]) if len(starts) else [])
    truth, seen_truth_s = timeline, timeline[:, 0]
    if recording.truth is not None:
        truth, seen_truth_s = _match_truth(recording.truth(), seen, frame_s, to_map)

    tables, frame_lights = _light_tables(semantic_map, lights)
    tiles, blocks, block = _tiles(semantic_map, xy_m[row])
    text = np.frombuffer(geojson_text(semantic_map).encode(), np.uint8)
    return Samples(
        names=np.array([recording.name]),
        annotated=np.array([recording.truth is None]),
        maps=text,
        map_end=np.array([len(text)]),
        tiles=tiles,
        blocks=blocks,
        lights=tables,
        memory=columns.get("memory", MEMORY_COLUMNS, dtype=float),
        frame_s=frame_s,
        frame_row=columns.get("frame_row"),
        frame_count=columns.get("frame_count"),
        frame_recording=np.zeros(len(frame_s), np.int64),
        frame_lights=frame_lights,
        frame_roughness_m=columns.get("frame_roughness_m", 2, dtype=float),
        frame_memory=columns.get("frame_memory"),
        frame_habits=columns.get("frame_habits", HABITS, 2, dtype=np.float32),
        frame_to_map=to_map,
        actor_xy_m=xy_m,
        actor_table=columns.get("actor_table", ACTOR_COLUMNS, dtype=np.float16),
        actor_serial=serial,
        seen_row=row,
        seen_frame=frame,
        seen_first=starts[track],
        seen_block=block,
        seen_s=timeline[:, 0].copy(),
        seen_xy_m=timeline[:, 1:].copy(),
        seen_reported=reported,
        seen_memory=columns.get("seen_memory", MEMORY_MATCHES, dtype=np.int16)[order],
        seen_truth_s=seen_truth_s.copy(),
        truth_s=truth[:, 0].copy(),
        truth_xy_m=truth[:, 1:].copy(),
    )


def _steady(xy_m: np.ndarray, to_map: np.ndarray) -> np.ndarray:
    """Positions (n, 2) in the map, without the corrections (n, 2) made up to their time."""
    return as_xy((as_complex(xy_m) - to_map[:, 1]) / to_map[:, 0])


def _end_to_end(tracks: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Tracks (n, [t, x, y]) on one timeline, and how far each was shifted in time."""
    begins_s = np.cumsum([0, *(np.ceil(np.ptp(points[:, 0])) + TRACK_GAP_S for points in tracks)])
    shifts_s = begins_s[:-1] - [points[0, 0] for points in tracks]
    shifted = [np.add(one, (by_s, 0, 0)) for one, by_s in zip(tracks, shifts_s, strict=True)]
    return np.concatenate([np.zeros((0, 3)), *shifted]), shifts_s


def _match_truth(
    annotations: Iterator[Objects], seen: np.ndarray, frame_s: np.ndarray, to_map: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The true tracks on one timeline, and the time on it of each observation (n, [t, x, y])."""
    truth = Truth()
    for objects in annotations if len(frame_s) else ():
        truth.add(objects)
    tracks = list(truth.tracks().values())
    for points in tracks:
        frames = (frame_s.searchsorted(points[:, 0], "right") - 1).clip(min=0)
        points[:, 1:] = _steady(points[:, 1:], to_map[frames])
    by_time, match = np.argsort(seen[:, 0], kind="stable"), np.empty(len(seen), np.int64)
    match[by_time] = nearest_tracks(tracks, seen[by_time, 0], seen[by_time, 1:])
    timeline, shifts_s = _end_to_end(tracks)
    return timeline, seen[:, 0] + np.append(shifts_s, np.nan)[match]


def _light_tables(
    semantic_map: SemanticMap, lights: Sequence[Mapping[str, Light]]
) -> tuple[np.ndarray, np.ndarray]:
    """A table for each change of the lights, end to end, and where each frame's table begins."""
    tables, starts = [light_table(semantic_map, {})], []
    shown: Mapping[str, Light] = {}
    for states in lights:
        if states != shown:
            tables.append(light_table(semantic_map, shown := states))
        starts.append((len(tables) - 1) * len(tables[0]))
    return np.concatenate(tables), np.array(starts, np.int64)


def _tiles(semantic_map: SemanticMap, xy_m: np.ndarray) -> tuple[np.ndarray, ...]:
    """The tiles near any position, the distinct blocks of them, and each position's block."""
    _, first, block = np.unique(xy_m // TILE_M, axis=0, return_index=True, return_inverse=True)
    keys, key_of = np.unique(block_indices(xy_m[first]).reshape(-1, 2), axis=0, return_inverse=True)
    tiles, slots = [np.zeros((TILE_PX, TILE_PX, TILE_CHANNELS), np.uint8)], []
    for key in keys:
        tile = draw_tile(semantic_map, key)
        slots.append(0 if tile is None else len(tiles))
        tiles += [] if tile is None else [tile]
    return np.stack(tiles), np.array(slots, np.int64)[key_of].reshape(-1, 9), block.ravel()
