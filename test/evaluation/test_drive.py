import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from drfnet_ros import Predictor, SemanticMap
from drfnet_ros.evaluation.drive import planner
from drfnet_ros.evaluation.drive.kalman import Tuning
from drfnet_ros.evaluation.drive.loop import (
    SETTINGS,
    Drive,
    Setting,
    drive_together,
    new_calibration,
)
from drfnet_ros.evaluation.drive.methods import BLIND, CONSTANT_VELOCITY, COSTMAP, RISK, STANDING
from drfnet_ros.evaluation.drive.summary import at_equal_time, summarise
from drfnet_ros.evaluation.drive.tracker import Tracker
from drfnet_ros.evaluation.drive.trips import LEAD_TICKS, Crowd
from drfnet_ros.evaluation.drive.world import World
from drfnet_ros.recordings.scene_folder import write_scene
from drfnet_ros.scene.recording import Frame, Recording
from support import box, drfnet, people

CORRIDOR = SemanticMap([box("obstacle", -60, 1.8, 60, 2), box("obstacle", -60, -2, 60, -1.8)])


def frames(semantic_map=None, seconds=30):
    """One person who walks along x."""
    semantic_map = semantic_map or SemanticMap()
    return [Frame(people(t, [(t - 15, 0)]), semantic_map) for t in np.arange(0, seconds, 0.4)]


def trips(count, semantic_map=None):
    crowd = Crowd(Recording("walker", frames(semantic_map).__iter__))
    return list(itertools.islice(crowd.trips(np.random.default_rng(0)), count))


@pytest.fixture(scope="module")
def drive():
    predictor = Predictor(device="cpu", threads=1)
    return lambda trip, *settings: drive_together(
        World(trip, Tracker(trip), predictor, Tuning()), [Setting(*one) for one in settings]
    )


def test_a_blind_robot_meets_the_walker_and_forecasts_avoid_them(drive):
    settings = (BLIND, 0), (CONSTANT_VELOCITY, 11), (COSTMAP, 7), (RISK, 11)
    drives = [drive(trip, *settings) for trip in trips(5)]
    blind, *others = np.sum([[one.near_passes for one in trip] for trip in drives], axis=0)
    assert blind == 5 and max(others) <= 1
    assert all(one.arrived for trip in drives for one in trip)
    assert drives[0][0].seconds == pytest.approx(12 / 1.2 + 0.4, abs=0.05)


def test_the_robot_keeps_to_its_limits_and_out_of_walls(drive):
    for trip in trips(3, CORRIDOR):
        for one in drive(trip, (STANDING, 30), (RISK, 30)):
            velocities_mps = np.diff(one.route_m, axis=0) / planner.TICK_S
            assert np.abs(one.route_m[:, 1]).max() < 1.8 - 0.2
            assert np.hypot(*velocities_mps.T).max() <= 1.2 + 1e-6
            assert np.hypot(*np.diff(velocities_mps, axis=0).T).max() <= 0.15 + 1e-6


def test_no_method_sees_the_future(drive):
    trip, settings = trips(1)[0], [(m, 7) for m in (STANDING, CONSTANT_VELOCITY, COSTMAP, RISK)]
    changed_m = trip.people_m.copy()
    changed_m[LEAD_TICKS + 39 :] += 0.7  # the plan at tick 40 has tracks up to tick 38
    pairs = zip(
        drive(trip, *settings), drive(replace(trip, people_m=changed_m), *settings), strict=True
    )
    for one, other in pairs:
        assert np.array_equal(one.route_m[:45], other.route_m[:45])
        assert not np.array_equal(one.route_m, other.route_m)


def test_people_who_react_step_aside_and_come_back():
    asides_m = []
    for trip in trips(4):
        world = World(replace(trip, reacts=True), Tracker(trip), None, Tuning())
        drive_together(world, [Setting(BLIND, 0)])
        asides_m.append(np.linalg.norm(world.people_m - trip.people_m, axis=2)[: world.tick, 0])
    most = max(asides_m, key=np.nanmax)
    assert 0.2 < np.nanmax(most) < 1 and most[np.isfinite(most)][-1] < np.nanmax(most) / 2


def test_the_tracker_has_the_stated_faults():
    trip = trips(1)[0]
    still_m = np.broadcast_to((trip.start_m + trip.goal_m) / 2, (300, 200, 2))
    tracker = Tracker(replace(trip, people_m=still_m))
    reports = [tracker.report(tick, still_m[tick]) for tick in range(300)]
    errors_m = np.concatenate([xy_m for _, xy_m in reports]) - still_m[0, 0]
    assert errors_m.std() == pytest.approx(np.hypot(0.05, 0.1), rel=0.1)
    assert len(errors_m) / 60000 == pytest.approx(12 / 13.5, abs=0.02)
    assert all(len(set(tracks)) == len(tracks) for tracks, _ in reports)
    assert tracker.count / 200 == pytest.approx(1 + 30 / 13.5 / 2, abs=0.25)


def test_methods_are_compared_at_equal_time_with_paired_intervals():
    assert at_equal_time(np.array([10, 11, 12.0]), np.array([9, 6, 2]), 11.5) == 4
    assert at_equal_time(np.array([10, 11.0]), np.array([9, 6]), 11.5) == 6
    # On every trip, `risk` has half the near passes at each weight, however busy the trip is.
    drives = [
        [Drive(10 + s.weight, True, busy * (1 if s.method == RISK else 2), None) for s in SETTINGS]
        for busy in range(1, 20)
    ]
    summary = summarise(drives, ["quiet/a"] * 4 + ["busy/a"] * 15, new_calibration())
    risk, quiet = summary["methods"][RISK], summary["sets"]["quiet"]
    assert (quiet["drives"], quiet["methods"][RISK]["near_passes"]) == (4, 10)
    assert [risk["ratio"], *risk["ratio_interval"]] == pytest.approx([0.5] * 3)
    assert risk["near_passes_interval"][0] < 190 < risk["near_passes_interval"][1]


def test_the_command_writes_its_figures_report_and_animation(tmp_path):
    write_scene(tmp_path / "in" / "hall", frames(CORRIDOR))
    write_scene(tmp_path / "in" / "<short>", frames(seconds=4))
    out = {
        flag: tmp_path / name
        for flag, name in (("--json", "a.json"), ("--report", "a.html"), ("--animation", "a.gif"))
    }
    text = drfnet("drive", tmp_path / "in", "--drives", 2, *itertools.chain(*out.items())).stdout
    assert "constant velocity" in text and "<short> has no room" in text
    summary = json.loads(out["--json"].read_text())
    assert summary["drives"] == summary["methods"][BLIND]["near_passes"] == 2
    page = out["--report"].read_text()
    assert "<svg" in page and "data:image/gif" in page and "<short>" not in page
    with Image.open(out["--animation"]) as gif:
        assert gif.n_frames > 30
    assert "no drive fits" in drfnet("drive", tmp_path / "in" / "<short>", check=False).stderr
