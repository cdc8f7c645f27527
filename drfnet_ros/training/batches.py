"""Batches of samples. Each depends only on the seed and its step, so a run can resume exactly."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drfnet_ros.errors import DrfnetError
from drfnet_ros.features.queries import (
    Pasts,
    Queries,
    assemble_queries,
    memory_vectors,
)
from drfnet_ros.features.tile_format import TILE_M
from drfnet_ros.features.track import heading_rad, rotation_to_local
from drfnet_ros.features.view import CHANNELS, View, World, draw_view
from drfnet_ros.model.config import CELL_M, HORIZONS_S, PHASES, ModelConfig
from drfnet_ros.model.network import Network
from drfnet_ros.scene.complex_plane import as_complex, as_xy
from drfnet_ros.scene.long_past import LONG_PAST_S
from drfnet_ros.scene.motion import DEPTH, summarise
from drfnet_ros.scene.truth import positions_at
from drfnet_ros.training.augment import Augmentation, distortions, kept_channels, turned_errors
from drfnet_ros.training.samples import Samples
from drfnet_ros.training.trackers import OTHERS_ERRORS, WINDOW, Tracks, degrade


class Batch(NamedTuple):
    """Samples, scored at one step of each second: neighbouring steps teach nearly the same."""

    queries: Queries
    actor_rows: Tensor  # (n, [first, count, own])
    others_errors: Tensor
    kept_channels: Tensor
    kept_context: Tensor
    centre_m: Tensor  # (n, seconds, 2) of the cell that holds the truth
    known: Tensor
    raster: Tensor  # only for the paper's backbone
    phase: Tensor  # (1,) which step of each second

    @property
    def tensors(self) -> list[Tensor]:
        return [*self.queries, *self[1:]]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch(Queries._make(map(change, self.queries)), *map(change, self[1:]))


def usable(samples: Samples, recordings: np.ndarray) -> np.ndarray:
    """The observations in some recordings whose true position is known a second ahead."""
    chosen = np.isin(samples.seen_recording, recordings)
    seen = np.flatnonzero(chosen & np.isfinite(samples.seen_truth_s))
    if not len(seen):
        return seen
    at_m = positions_at(samples.truth_s, samples.truth_xy_m, samples.seen_truth_s[seen] + 1.0)
    return seen[np.isfinite(at_m[:, 0])]


def make_batch(
    samples: Samples,
    config: ModelConfig,
    seen: np.ndarray,
    rng: np.random.Generator | None = None,
    strength: Augmentation | None = None,
) -> Batch:
    """Some observations as a batch. Without `rng` they are as recorded, at each whole second."""
    count, frame, row = len(seen), samples.seen_frame[seen], samples.seen_row[seen]
    tracks, strength = _recorded_tracks(samples, seen), strength or Augmentation()
    phase = PHASES - 1 if rng is None else int(rng.integers(PHASES))
    nearest, shift_m = samples.seen_memory[seen], np.zeros(2)
    kept = np.ones((count, CHANNELS), np.float32)
    context = np.ones((count, config.context), np.float32)
    if rng is not None and config.backbone == "pyramid":
        tracks = degrade(tracks, samples.annotated[samples.frame_recording[frame]], rng, strength)
        kept = kept_channels(count, rng, strength)
        nearest = nearest * (rng.random((count, 1)) >= strength.no_memory)
        shift_m = rng.normal(0, strength.shift_m, (count, 2))
        context *= rng.random(context.shape) >= strength.context_dropout
        context /= 1 - strength.context_dropout

    age_s, poses = tracks.age_s[:, :DEPTH], tracks.poses[:, :DEPTH]
    motion, yaw_rad = summarise(age_s, poses, tracks.velocity_mps, tracks.std_m), poses[:, 0, 2]
    to_local = rotation_to_local(heading_rad(motion, yaw_rad))
    if rng is not None:
        to_local = distortions(np.hypot(*motion.velocity_mps.T), rng, strength) @ to_local
    memory_end = samples.frame_memory[frame, None]
    queries = assemble_queries(
        Pasts(motion, yaw_rad, tracks.usual_roughness_m, tracks.long_past_m, tracks.habits),
        to_local,
        slots=samples.blocks[samples.seen_block[seen]],
        in_tile_m=motion.xy_m + shift_m - samples.actor_xy_m[row] // TILE_M * TILE_M,
        light_start=samples.frame_lights[frame],
        memory=memory_vectors(samples.memory, memory_end, nearest, motion.xy_m),
    )

    truth_m = _truth_m(samples, seen, np.r_[0, HORIZONS_S[phase::PHASES]])
    now_m, truth_m = truth_m[:, 0], truth_m[:, 1:]
    if rng is None:
        truth_m = (truth_m // CELL_M + 0.5) * CELL_M
    else:
        error_m = np.nan_to_num(now_m - samples.actor_xy_m[row])
        truth_m += (turned_errors(error_m, rng, strength) - error_m)[:, None]
    centre_m = np.nan_to_num(truth_m - motion.xy_m[:, None]) @ to_local.transpose(0, 2, 1)
    raster = np.zeros((count, 0), np.float32)
    if config.backbone == "resnet18":
        # Imported here: only this backbone needs OpenCV to train from a cache.
        from drfnet_ros.training.paper_rasters import draw_rasters

        raster = draw_rasters(samples, seen, to_local, config.reach_m)
    elif rng is not None:
        centre_m += rng.uniform(-CELL_M / 2, CELL_M / 2, centre_m.shape)

    arrays = {
        "actor_rows": np.stack([samples.frame_row[frame], samples.frame_count[frame], row], axis=1),
        "others_errors": tracks.others_errors,
        "kept_channels": kept,
        "kept_context": context,
        "centre_m": centre_m.astype(np.float32),
        "known": np.isfinite(truth_m[..., 0]),
        "raster": raster,
        "phase": np.array([phase]),
    }
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    return Batch(Queries._make(map(torch.from_numpy, queries)), **tensors)


def _recorded_tracks(samples: Samples, seen: np.ndarray) -> Tracks:
    """What the node would have known of each observation's track at its time."""
    frame, window = samples.seen_frame[seen], seen[:, None] - np.arange(WINDOW)
    held = window >= samples.seen_first[seen, None]
    window, now_s, to_map = window * held, samples.seen_s[seen, None], samples.frame_to_map[frame]
    age_s = samples.frame_s[frame, None] - samples.frame_s[samples.seen_frame[window]]
    past_m = _in_map(samples.seen_xy_m[window], to_map)
    yaw_rad = samples.seen_reported[window, 0] + np.angle(to_map[:, :1])
    poses = np.dstack([past_m.real, past_m.imag, yaw_rad])
    age_s[~held] = poses[~held] = np.nan
    long_age_s = samples.frame_s[frame, None] % 1 + np.arange(LONG_PAST_S)
    long_past_m = positions_at(samples.seen_s, samples.seen_xy_m, now_s - long_age_s)
    # The node interpolates each whole second, which takes an observation before it.
    long_past_m[now_s - long_age_s < samples.seen_s[samples.seen_first[seen], None] + 1e-6] = np.nan
    reported = samples.seen_reported[seen].astype(np.float64)
    return Tracks(
        age_s=age_s,
        poses=poses,
        velocity_mps=reported[:, 1:3],
        std_m=reported[:, 3],
        usual_roughness_m=samples.frame_roughness_m[frame],
        long_age_s=long_age_s,
        long_past_m=_in_map(long_past_m, to_map),
        habits=samples.frame_habits[frame],
        others_errors=np.zeros((len(seen), *OTHERS_ERRORS), np.float32),
    )


def _truth_m(samples: Samples, seen: np.ndarray, ahead_s: np.ndarray) -> np.ndarray:
    """The true positions (n, times, 2) after each observation, in the map as it was then."""
    wanted_s = samples.seen_truth_s[seen, None] + ahead_s
    steady_m = positions_at(samples.truth_s, samples.truth_xy_m, wanted_s)
    return as_xy(_in_map(steady_m, samples.frame_to_map[samples.seen_frame[seen]]))


def _in_map(steady_m: np.ndarray, to_map: np.ndarray) -> np.ndarray:
    """Steady positions (n, k, 2) as x + iy in the map of their forecast's time."""
    return as_complex(steady_m) * to_map[:, :1] + to_map[:, 1:]


class Batches(torch.utils.data.Dataset[Batch]):
    """The batch of each training step, or one process's share of it."""

    def __init__(
        self,
        samples: Samples,
        config: ModelConfig,
        recordings: np.ndarray,
        set_weights: Mapping[str, float],
        strength: Augmentation,
        size: int,
        seed: int,
        share: slice = slice(None),
    ) -> None:
        self._make = samples, config
        self._strength, self._size, self._seed, self._share = strength, size, seed, share
        self._seen = usable(samples, recordings)
        if not len(self._seen):
            raise DrfnetError("nothing to train on: no pedestrian is tracked for a second or more")
        self._cumulative = _chances(samples, self._seen, set_weights).cumsum()

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        picks = np.searchsorted(self._cumulative, rng.random(self._size) * self._cumulative[-1])
        batch = make_batch(*self._make, self._seen[picks], rng, self._strength)
        return batch.map(lambda part: part[self._share])._replace(phase=batch.phase)


def _chances(samples: Samples, seen: np.ndarray, set_weights: Mapping[str, float]) -> np.ndarray:
    """Weigh a set by the square root of its people, and a person by that of their time in view."""
    names, set_of = np.unique(samples.sets, return_inverse=True)
    if unknown := set(set_weights) - set(names):
        raise DrfnetError(f"no set is named {min(unknown)!r}: there are {', '.join(names)}")
    _, track, lengths = np.unique(samples.seen_first[seen], return_inverse=True, return_counts=True)
    chances, member = lengths[track] ** -0.5, set_of[samples.seen_recording[seen]]
    for number in np.unique(member):
        within = member == number
        weight = set_weights.get(names[number], np.sqrt(len(np.unique(track[within]))))
        chances[within] *= weight / chances[within].sum()
    return chances


class Scorer:
    """The samples' world on a device, and the likelihood of batches drawn from it."""

    def __init__(self, samples: Samples, device: torch.device) -> None:
        arrays = samples.tiles, samples.actor_xy_m, samples.actor_table, samples.lights
        self._world = World(*(torch.from_numpy(array).to(device) for array in arrays))
        self._offsets = torch.arange(int(samples.frame_count.max(initial=1)), device=device)

    def mass(self, network: Network, batch: Batch) -> Tensor:
        """The mass (n, seconds) that the network gives to the true cells."""
        if batch.raster.ndim == 4:
            view = View.of_raster(batch.raster)
        else:
            first, count, own = batch.actor_rows[..., None].unbind(1)
            rows = (first + self._offsets).masked_fill(self._offsets >= count, -1)
            view = draw_view(batch.queries, self._world, rows, own[:, 0], batch.others_errors)
            view = view.keeping(batch.kept_channels)
        on_gpu = self._offsets.is_cuda
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu, cache_enabled=False):
            distribution = network(view, batch.kept_context, batch.phase)
        return distribution.cell_mass(batch.queries.layout, batch.centre_m)
