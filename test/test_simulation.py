from itertools import pairwise

import numpy as np
import pytest

from drfnet_ros.features.paint import draw_layers
from drfnet_ros.recordings.sources import find_recordings, open_recording
from drfnet_ros.scene.objects import Kind
from drfnet_ros.simulation.avoidance import urges
from drfnet_ros.simulation.layouts import PLACES
from drfnet_ros.simulation.scenes import simulate_scene
from support import drfnet


@pytest.mark.parametrize("place", PLACES)
def test_people_walk_at_human_speeds_and_keep_out_of_obstacles(place):
    _, frames, _ = simulate_scene(4, 12, place, clean=True)
    seen = [dict(zip(f.objects.ids, f.objects.xy_m, strict=True)) for f in frames]
    speeds = [
        np.hypot(*(now[name] - before[name])) * 10
        for before, now in pairwise(seen)
        for name in now.keys() & before.keys()
        if name.startswith("p") and not name.startswith("parked")
    ]
    assert 0.7 < np.percentile(speeds, 80) < 2.5
    assert max(speeds) < 7
    (walls,) = draw_layers(
        frames[0].semantic_map, np.array([-40.0, -40.0]), 1600, 1600, 0.05, ["obstacle"]
    )
    xy_m = np.concatenate([f.objects.xy_m[f.objects.kinds == Kind.PEDESTRIAN] for f in frames])
    assert walls[tuple(((xy_m + 40) * 20).astype(int).T[::-1])].mean() < 0.01


@pytest.mark.parametrize("seed", [217, 2223])
def test_layouts_with_slivers_do_not_crash_the_simulator(seed):
    assert len(simulate_scene(seed, 1)[1]) > 1


def test_the_command_writes_repeatable_scenes_with_lights_and_tracker_noise(tmp_path):
    drfnet("simulate", tmp_path / "a", "--scenes", 12, "--seconds", 2)
    drfnet("simulate", tmp_path / "b", "--scenes", 1, "--seconds", 2, "--seed", 5)
    (again,) = (tmp_path / "b").iterdir()
    assert (again / "tracks.csv").read_text() == (
        tmp_path / "a" / again.name / "tracks.csv"
    ).read_text()
    recordings = [open_recording(path) for path in find_recordings([tmp_path / "a"])]
    assert len(recordings) == 12
    assert any(recording.truth for recording in recordings)
    assert any(next(recording.frames()).lights for recording in recordings)
    assert "already holds scene 000005" in drfnet("simulate", tmp_path / "b", check=False).stderr


def test_people_avoid_strangers_and_not_companions():
    xy_m, velocity_mps = np.array([0, 5 + 0.3j, 0.6j]), np.array([1.3, -1.3, 1.3 + 0j])
    strangers = urges(xy_m[:2], velocity_mps[:2], np.arange(2), comfort_m=1.2)
    assert (strangers.imag < -0.2).all()  # each has the other on their left, and moves right
    assert not urges(xy_m, velocity_mps, np.zeros(3), comfort_m=1.2).any()
    assert not urges(xy_m[:2], -velocity_mps[:2], np.arange(2), comfort_m=1.2).any()
