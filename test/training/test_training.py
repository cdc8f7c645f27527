import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drfnet_ros import DrfnetError, SemanticMap
from drfnet_ros.features.track import HIDDEN_COLUMN
from drfnet_ros.model.checkpoint import load_checkpoint, read_tensors
from drfnet_ros.model.config import ModelConfig
from drfnet_ros.recordings.sources import ReadOptions, open_recording
from drfnet_ros.scene.recording import Frame, Recording
from drfnet_ros.training.augment import Augmentation
from drfnet_ros.training.batches import Scorer, make_batch
from drfnet_ros.training.inputs import split_data
from drfnet_ros.training.prepare import prepare, prepare_recording
from drfnet_ros.training.samples import Samples, join
from support import drfnet, eagerly, people, scene_folder, walkers

SHORT = ("--samples", 320, "--batch", 8, "--device", "cpu", "--threads", 1)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    return [scene_folder(folder / "set" / str(seed), seed=seed, seconds=12) for seed in range(3)]


@pytest.fixture(scope="module")
def cache(scenes):
    drfnet("prepare", *scenes, "--backwards", "--out", scenes[0].parent / "cache.npz")
    return scenes[0].parent / "cache.npz"


@pytest.fixture(scope="module")
def finished(cache):
    drfnet("train", cache, "--out", cache.parent / "run", *SHORT)
    return cache.parent / "run"


def largest_gap(one, two):
    first, second = (read_tensors(folder / "state.safetensors")[0] for folder in (one, two))
    return max(
        float((first[name] - second[name]).abs().max())
        for name in first
        if name.startswith("average")
    )


def test_training_sees_what_the_predictor_sees(scenes, predictor):
    samples = prepare(scenes[:2], ReadOptions())
    for frame in list(open_recording(scenes[1]).frames())[:56]:
        predictor.state.observe_frame(frame)
    live, views = eagerly(predictor, predictor.state.snapshot()), []
    batch = make_batch(samples, ModelConfig(), np.flatnonzero(samples.seen_frame == 61 + 55))
    with live.network.register_forward_pre_hook(lambda _, inputs: views.append(inputs[0])):
        Scorer(samples, torch.device("cpu")).mass(live.network, batch)
    assert batch.queries.memory.any()
    for ours, theirs in zip(views[0], live.view, strict=True):
        assert (ours - theirs).abs().max() < 0.01


def test_augmentation_reads_no_future():
    inputs = []
    for later in (walkers(), walkers(seed=1)):
        frames = walkers()[:51] + later[51:]
        samples = prepare_recording(Recording("set/a", lambda frames=frames: iter(frames)))
        seen = np.flatnonzero(samples.seen_frame == 50).repeat(100)
        inputs.append(
            make_batch(samples, ModelConfig(), seen, np.random.default_rng(0), Augmentation())
        )
    assert inputs[0].queries.track.isfinite().all()
    assert inputs[0].queries.memory.any()
    for name in ("track", "memory"):
        assert torch.equal(*(getattr(batch.queries, name) for batch in inputs))
    assert not torch.equal(inputs[0].centre_m, inputs[1].centre_m)


def test_a_noisy_tracker_errs_about_the_neighbours_too():
    samples = prepare_recording(Recording("set/a", lambda: iter(walkers())))
    seen, rng = np.full(200, 50), np.random.default_rng(0)
    sizes_m = [
        make_batch(samples, ModelConfig(), seen, rng, strength).others_errors[:, :, 0].std()
        for strength in (Augmentation(noisy=0, lidar=share, camera=0) for share in (0, 1))
    ]
    assert sizes_m[0] == 0
    assert 0.05 < sizes_m[1] < 0.25


def test_the_split_is_by_recording_with_its_reverse(cache):
    data = split_data(Samples.load(cache), None, 0)
    (held,) = data.samples.names[data.validation]
    assert len(data.training) == 4
    assert not any(name.startswith(held) for name in data.samples.names[data.training])
    one = prepare_recording(Recording("set/a", lambda: iter(walkers())))
    with pytest.raises(DrfnetError, match="needs two, or one and --val"):
        split_data(join([one]), None, 0)
    with pytest.raises(DrfnetError, match="both training and validation"):
        split_data(one, one, 0)


def test_a_run_learns_logs_and_keeps_its_best(finished):
    events = EventAccumulator(str(finished)).Reload().Scalars("validation/mean")
    best = min(events, key=lambda event: event.value)
    assert best.value < events[0].value - 0.05
    assert load_checkpoint(finished / "best.safetensors").trained_samples == 8 * best.step


def test_a_killed_run_resumes_to_exactly_the_same_weights(cache, finished, tmp_path):
    command = [
        sys.executable,
        "-m",
        "drfnet_ros",
        "train",
        cache,
        "--out",
        tmp_path,
        *map(str, SHORT),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        state = tmp_path / "state.safetensors"
        while process.poll() is None and not (
            state.exists() and int(read_tensors(state)[1]["step"])
        ):
            time.sleep(0.02)
        process.kill()
    assert 0 < int(read_tensors(state)[1]["step"]) < 40
    assert "other data or settings" in drfnet("train", cache, "--out", tmp_path, check=False).stderr
    drfnet("train", cache, "--out", tmp_path, *SHORT)
    assert largest_gap(tmp_path, finished) == 0


def test_two_processes_train_as_one_does(cache, tmp_path):
    """Over a few steps, since Adam magnifies rounding in tiny gradients as it goes on."""
    torchrun = (
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        "--master-port=29618",
        "--nproc-per-node=2",
    )
    states = []
    for name, launcher in (("one", ()), ("two", torchrun)):
        words = *SHORT, "--samples", 32, "--rate", 1e-5
        drfnet("train", cache, "--out", tmp_path / name, *words, launcher=launcher)
        states.append(read_tensors(tmp_path / name / "state.safetensors")[0])
    one, two = (
        torch.cat([state[name].flatten() for name in state if name.startswith("mean/")])
        for state in states
    )
    assert (one - two).norm() < 1e-3 * one.norm()


def test_fine_tuning_on_bags_improves_on_its_start_and_keeps_the_licence(scenes, tmp_path):
    for scene in scenes[:2]:
        drfnet("convert", scene, tmp_path / "bags" / scene.name)
    drfnet("train", tmp_path / "bags", "--from", "realtime", "--out", tmp_path / "run", *SHORT)
    tuned, start = (
        load_checkpoint(tmp_path / "run" / "best.safetensors"),
        load_checkpoint("realtime"),
    )
    assert tuned.licence == start.licence
    assert tuned.trained_samples > start.trained_samples
    assert (tuned.parent, tuned.data) == ("realtime", (*start.data, "bags"))


def test_a_non_commercial_licence_cannot_be_trained_away(cache, tmp_path):
    words = "train", cache, "--licence", "Apache-2.0", "--out", tmp_path, *SHORT, "--samples", 8
    refused = drfnet(*words, "--from", "realtime", check=False)
    assert refused.returncode
    assert "licensed CC-BY-NC-SA-4.0" in refused.stderr
    assert not list(tmp_path.iterdir())
    assert "licensed Apache-2.0" in drfnet(*words, "--from", "open").stdout


@pytest.mark.parametrize("turn_rad", [0, 0.3])
def test_a_jump_in_localisation_is_not_learnt_as_motion(turn_rad):
    cos, sin = np.cos(turn_rad), np.sin(turn_rad)
    jump, frames = np.array([[cos, -sin, 2], [sin, cos, 0], [0, 0, 1]]), []
    for step in range(100):
        xy_m = (jump @ (5, 1, 1))[:2] if step >= 50 else (5, 1)
        correction = jump if step == 50 else None
        frames.append(Frame(people(step / 5, [xy_m]), SemanticMap(), correction=correction))
    samples = prepare_recording(Recording("set/a", frames.__iter__))
    batch = make_batch(samples, ModelConfig(), np.arange(40, 60))
    assert batch.known[0].all()
    assert batch.queries.track[:, :2].abs().max() < 1e-3
    assert (batch.centre_m.norm(dim=2) * batch.known).max() < 0.36  # to its own cell's centre


def test_hidden_people_are_learnt_from_nothing_newer_than_their_last_sighting():
    def queries(last_x_m):
        frames = [Frame(people(t / 10, [(t / 10, 0)]), SemanticMap()) for t in range(100)]
        frames.append(Frame(people(10.0, [(last_x_m, 0)]), SemanticMap()))
        samples = prepare_recording(Recording("set/a", frames.__iter__))
        strength = Augmentation(hidden=1.0, no_habits=1.0)
        rng = np.random.default_rng(0)
        return make_batch(samples, ModelConfig(), np.full(200, 100), rng, strength).queries

    straight, swerved = queries(10.0), queries(10.4)
    hidden = straight.track[:, HIDDEN_COLUMN] > 0
    assert hidden.sum() > 80
    straight, swerved = straight.rows(hidden), swerved.rows(hidden)
    assert torch.equal(straight.xy_m, swerved.xy_m)
    # The tracker's usual roughness is measured on whole frames, and is left aside.
    own = np.r_[: HIDDEN_COLUMN - 4, HIDDEN_COLUMN : straight.track.shape[1]]
    assert torch.equal(straight.track[:, own], swerved.track[:, own])


def test_a_cache_trains_without_any_reader_or_map_library(cache, tmp_path):
    absent = ["cv2", "scipy", "numba", "rosbags", "mcap", "pyproj", "yaml", "PIL", "tensorboard"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import drfnet_ros.__main__"
    words = [
        "train",
        cache,
        "--out",
        tmp_path,
        "--samples",
        "16",
        "--batch",
        "8",
        "--no-tensorboard",
    ]
    subprocess.run([sys.executable, "-c", script, *words], check=True)
    assert load_checkpoint(tmp_path / "best.safetensors").trained_samples > 0


def test_a_cache_with_a_pickle_in_it_is_refused(tmp_path):
    np.savez(tmp_path / "cache.npz", version=np.array([{}], object))
    with pytest.raises(DrfnetError, match="is not a cache"):
        Samples.load(tmp_path / "cache.npz")
