"""From the paths on the command line to training data."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from drfnet_ros.errors import DrfnetError
from drfnet_ros.training.batches import usable
from drfnet_ros.training.loop import Data
from drfnet_ros.training.samples import BACKWARDS, Samples, join

CACHE_SUFFIX = ".npz"
_HELD_SHARE = 0.15


def load_samples(paths: Sequence[Path], read: Callable[[Sequence[Path]], Samples]) -> Samples:
    """Caches are loaded as they are; `read` prepares everything else."""
    parts = [Samples.load(path) for path in paths if path.suffix == CACHE_SUFFIX]
    others = [path for path in paths if path.suffix != CACHE_SUFFIX]
    return join([*parts, read(others)] if others else parts)


def split_data(training: Samples, validation: Samples | None, seed: int) -> Data:
    """Without validation samples, whole recordings are held out: one's frames are too alike."""
    names = np.array([name.removesuffix(BACKWARDS) for name in training.names])
    if validation is not None:
        if shared := set(names) & set(validation.names):
            raise DrfnetError(f"{min(shared)} is given for both training and validation")
        held = len(names) + np.arange(len(validation.names))
        return Data(join([training, validation]), np.arange(len(names)), held)
    # Only a recording with someone in it can validate anything.
    distinct = np.unique(names[training.seen_recording[usable(training, np.arange(len(names)))]])
    if len(distinct) < 2:
        raise DrfnetError(
            f"{len(distinct)} recordings have a pedestrian who is tracked for a second:"
            " training needs two, or one and --val"
        )
    chosen = np.random.default_rng(seed).permutation(distinct)[
        : max(1, round(_HELD_SHARE * len(distinct)))
    ]
    return Data(
        training,
        np.flatnonzero(~np.isin(names, chosen)),
        np.flatnonzero(np.isin(training.names, chosen)),
    )
