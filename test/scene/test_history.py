import numpy as np
import pytest

from drfnet_ros import DrfnetError, Objects
from drfnet_ros.scene.history import History
from drfnet_ros.scene.lights import Light, Lights
from support import people


def walked(seconds=2.0, start_s=0.0):
    history = History()
    for time_s in np.arange(0, seconds + 0.01, 0.1):
        history.update(people(start_s + time_s, [(time_s, 0)]))
    return history


@pytest.mark.parametrize("rate_hz", [2, 10, 30, 100])
def test_any_rate_with_jitter_gives_the_same_past(rate_hz):
    history, rng = History(), np.random.default_rng(0)
    for time_s in (np.arange(6 * rate_hz) + rng.uniform(-0.3, 0.3, 6 * rate_hz)) / rate_hz:
        history.update(people(time_s, [(1.5 * time_s, -time_s)]))
    motion = history.actors().motion
    assert motion.velocity_mps[0] == pytest.approx((1.5, -1), abs=0.01)
    assert motion.travelled_m[0, -1] == pytest.approx((6, -4))


def test_a_lost_track_coasts_and_then_ends():
    history = walked()
    history.update(people(2.3, []))
    assert history.actors().motion.xy_m[0] == pytest.approx((2.3, 0), abs=0.01)
    history.update(people(2.9, []))
    assert history.actors().ids == ()


def test_a_track_under_a_new_id_is_one_person_with_one_past():
    history = walked()
    history.update(people(2.3, [(2.35, 0.1), (9, 9)], ["new", "other"]))
    assert history.actors().ids == ("new", "other")
    assert history.actors().motion.span_s == pytest.approx([2.3, 0])


def test_a_newcomer_does_not_replace_someone_who_is_still_reported():
    history = walked()
    history.update(people(2.1, [(np.nan, 0), (2.1, 0.5)], ["0", "friend"]))
    assert set(history.actors().ids) == {"0", "friend"}


def test_an_id_that_jumps_starts_anew():
    history = walked()
    history.update(people(2.1, [(22, 0)]))
    assert history.actors().motion.span_s == [0]
    assert history.counts == {"jumped_tracks": 1}


def test_objects_that_share_an_id_are_all_kept():
    history = History()
    history.update(people(0, [(0, 0), (5, 0), (9, 0)], ["7", "7", "7#2"]))
    assert len(set(history.actors().ids)) == 3


def test_a_late_frame_is_dropped_and_clears_nothing():
    history = walked(start_s=28)
    assert not history.update(people(27.5, [(50, 50)]))
    assert history.update(people(30.1, [(2.1, 0)]))
    assert history.actors().motion.span_s == pytest.approx([2.1])


def test_a_loop_clears_the_tracks():
    history = walked(start_s=28)
    assert history.update(people(0, [(5, 5)], ["again"]))
    assert history.actors().ids == ("again",)


def test_a_short_loop_is_noticed_on_its_second_frame():
    history = walked(seconds=3)
    assert [history.update(people(time_s, [(time_s, 0)])) for time_s in (0, 0.1)] == [False, True]
    assert history.counts["time_resets"] == 1


def test_a_light_counts_from_its_stamp_until_it_times_out():
    lights = Lights()
    lights.update(10, {"a": "green"})
    assert [lights.at(time_s) for time_s in (9.9, 11, 12.1)] == [{}, {"a": Light.GREEN}, {}]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stamp_s": np.nan}, "stamp_s"),
        ({"kinds": ["pedestrain"]}, "unknown kind 'pedestrain'"),
        ({"kinds": []}, "1 ids but 0 kinds"),
        ({"xy_m": [1, 2, 3]}, "xy_m has shape"),
        ({"yaw_rad": ["north"]}, "yaw_rad must hold numbers"),
        ({"ids": ["x"] * 5001}, "the limit is 5000"),
    ],
)
def test_bad_objects_name_the_cause(change, cause):
    with pytest.raises(DrfnetError, match=cause):
        Objects(**{"stamp_s": 0, "ids": ["a"], "kinds": ["pedestrian"], "xy_m": [(0, 0)]} | change)


def test_a_turn_is_measured_across_the_wrap():
    history = History()
    for time_s in np.arange(0, 2.01, 0.4):
        yaw_rad = (2 * np.pi + 0.5 * (time_s - 1.7)) % (2 * np.pi) - np.pi
        history.update(people(time_s, [(0, 0), (5, 5)], yaw_rad=[yaw_rad, np.nan]))
    turned_rad = history.actors().motion.turned_rad
    assert turned_rad[0] == pytest.approx((0.25, 0.75))
    assert np.isnan(turned_rad[1]).all()
