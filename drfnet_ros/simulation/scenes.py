"""Whole simulated scenes, written as ordinary scene folders."""

import math
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from drfnet_ros.errors import DrfnetError
from drfnet_ros.recordings.scene_folder import write_scene
from drfnet_ros.scene.objects import Kind, Objects
from drfnet_ros.scene.recording import Frame
from drfnet_ros.simulation.crowd import STEP_S, Crowd
from drfnet_ros.simulation.layouts import PLACE_SHARES, PLACES, Layout
from drfnet_ros.simulation.routes import Router
from drfnet_ros.simulation.sensing import tracked
from drfnet_ros.simulation.traffic import PARKED_SIZE_M, Traffic

_WARM_UP_S = 4.0
_TRIES = 20
_CROWDED_SHARE = 0.3


def play_out(
    layout: Layout, rng: np.random.Generator, seconds: float, parties: int, every: int
) -> Iterator[Objects]:
    """The true state of everyone, at one step in `every`."""
    crowd, traffic = Crowd(Router(layout, rng), rng, parties), Traffic(layout, rng)
    for step in range(-100, 0):
        traffic.step(step * STEP_S - _WARM_UP_S, STEP_S, np.empty((0, 2)))
    sway_m = rng.uniform(0, 0.03) * (rng.random() < 0.6)
    for step in range(-round(_WARM_UP_S / STEP_S), round(seconds / STEP_S) + 1):
        time_s = step * STEP_S
        crowd.step(time_s, traffic)
        people = crowd.people
        traffic.step(time_s, STEP_S, np.array([p.xy_m for p in people]).reshape(-1, 2))
        if step < 0 or step % every:
            continue
        rows: list[tuple[Any, ...]] = []
        for person in people:
            # Not JuPedSim's agent number, which counts on from the process's earlier scenes.
            number = int(person.name[1:])
            stride = time_s * (5 + number % 7 / 5) + number
            left_m = person.velocity_mps[::-1].clip(-1, 1) * (-1, 1) * sway_m * math.sin(stride)
            rows.append((person.name, Kind.PEDESTRIAN, person.xy_m + left_m, person.yaw_rad))
        sizes_m = [(0.6, 0.6)] * len(rows)
        for vehicle in traffic.vehicles:
            yaw_rad = math.atan2(*vehicle.direction[::-1])
            rows.append((vehicle.name, vehicle.kind, vehicle.xy_m, yaw_rad))
            sizes_m.append(vehicle.size_m)
        for number, (x_m, y_m, yaw_rad) in enumerate(layout.parked):
            rows.append((f"parked{number}", Kind.VEHICLE, np.array([x_m, y_m]), yaw_rad))
            sizes_m.append(PARKED_SIZE_M)
        ids, kinds, xy_m, yaws_rad = ([row[column] for row in rows] for column in range(4))
        yield Objects(round(time_s, 4), ids, kinds, xy_m, yaws_rad, sizes_m)


def simulate_scene(
    seed: int, seconds: float = 30.0, place: str | None = None, clean: bool = False
) -> tuple[str, list[Frame], list[Objects]]:
    """A scene's kind of place, its frames, and its truth if the frames are noisy.

    The rate and the tracker's quality vary with the seed, unless `clean` asks for exact 10 Hz.
    """
    rng = np.random.default_rng(seed)
    if place is not None and place not in PLACES:
        raise DrfnetError(f"unknown place {place!r}: use one of {', '.join(PLACES)}")
    place = place or str(rng.choice(list(PLACES), p=PLACE_SHARES))
    every = 1 if clean else int(rng.choice([1, 2, 4, 5], p=[0.35, 0.2, 0.15, 0.3]))
    for tries_left in reversed(range(_TRIES)):
        try:
            layout = PLACES[place](rng)
            parties = min(int(rng.integers(6, 24)), 2 + int(layout.paths.area / 30))
            if not clean and place in ("hall", "plaza") and rng.random() < _CROWDED_SHARE:
                parties = min(int(rng.integers(20, 45)), 2 + int(layout.paths.area / 8))
            truth = list(play_out(layout, rng, seconds, parties, every))
            break
        except RuntimeError:  # JuPedSim refuses some random geometry: draw another
            if not tries_left:
                raise
    noisy = not clean and rng.random() < 0.25
    semantic_map = layout.semantic_map()
    signalled = [crossing for crossing in layout.crossings if crossing.signal]
    frames = [
        Frame(objects, semantic_map, {c.signal: c.light(objects.stamp_s) for c in signalled})
        for objects in (tracked(truth, rng) if noisy else truth)
    ]
    return place, frames, truth if noisy else []


def _write_one(folder: Path, seconds: float, place: str | None, clean: bool, seed: int) -> None:
    place, frames, truth = simulate_scene(seed, seconds, place, clean)
    write_scene(folder / f"{seed:06d}-{place}", frames, truth)


def write_scenes(
    folder: Path,
    seeds: range,
    seconds: float = 30.0,
    place: str | None = None,
    clean: bool = False,
    jobs: int = 1,
) -> None:
    taken = {path.name.partition("-")[0] for path in folder.glob("*-*")}
    if clashes := taken & {f"{seed:06d}" for seed in seeds}:
        raise DrfnetError(f"{folder} already holds scene {min(clashes)}: choose another --seed")
    with ProcessPoolExecutor(jobs) as pool:
        written = pool.map(partial(_write_one, folder, seconds, place, clean), seeds)
        list(tqdm(written, "simulating", len(seeds), unit="scene", disable=None))
