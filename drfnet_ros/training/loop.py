"""A training run. Its folder holds the best weights so far and all that it needs to resume."""

import hashlib
import json
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from drfnet_ros.errors import DrfnetError
from drfnet_ros.model.checkpoint import Checkpoint, read_tensors, save_checkpoint, write_tensors
from drfnet_ros.model.config import ModelConfig
from drfnet_ros.model.device import process_share
from drfnet_ros.model.network import build_network
from drfnet_ros.training.augment import Augmentation
from drfnet_ros.training.batches import Batch, Batches, Scorer
from drfnet_ros.training.samples import Samples
from drfnet_ros.training.step import Optimiser
from drfnet_ros.training.validation import Validation

BEST, STATE = "best.safetensors", "state.safetensors"
_SAVE_EVERY_S = 30.0
Log = Callable[[str, float, int], None]  # a figure's name, its value and the step


@dataclass(frozen=True)
class Recipe:
    """How to train.

    Attributes:
        samples: How many to learn from in all.
        batch: Samples in one step, over all processes.
        rate: The peak of the learning rate, which then falls to nothing.
        weight_decay: The share of each weight that a step removes, over the learning rate.
        averaging: The share of the run that the saved weights are an average over.
        set_weights: How often to draw from a set. By default, the root of its number of people.
        validations: How many times to score the held-out recordings.
        validation_samples: At most this many from each set.
        licence: Written into the checkpoint.
        parent: The name of the weights that a fine-tuning starts from, also written there.
    """

    samples: int = 700_000
    batch: int = 128
    rate: float = 2e-3
    weight_decay: float = 0.1
    averaging: float = 0.15
    set_weights: dict[str, float] = field(default_factory=dict)
    augmentation: Augmentation = field(default_factory=Augmentation)
    seed: int = 0
    validations: int = 10
    validation_samples: int = 2000
    licence: str = "unspecified"
    parent: str = ""

    @property
    def steps(self) -> int:
        return max(1, self.samples // self.batch)


@dataclass(frozen=True)
class Data:
    """Samples, and which of their recordings are for training and for validation."""

    samples: Samples
    training: np.ndarray
    validation: np.ndarray


def check_licence(parent: str, licence: str) -> None:
    """Fine-tuning does not lift a non-commercial or share-alike term of the starting weights."""
    terms = set(re.split(r"[^a-z]+", parent.lower()))
    if licence != parent and terms & {"nc", "sa", "noncommercial"}:
        raise DrfnetError(
            f"the starting weights are licensed {parent}, and so is anything trained from them:"
            f" it cannot be {licence}. Leave out --licence, or start from `open`"
        )


class Run:
    """Training from scratch, or fine-tuning from `start`. It resumes if `folder` holds a state."""

    def __init__(
        self,
        folder: Path,
        data: Data,
        start: ModelConfig | Checkpoint,
        recipe: Recipe,
        device: torch.device,
    ) -> None:
        self.folder, self.recipe, self.step, self.best = folder, recipe, 0, math.inf
        torch.manual_seed(recipe.seed)
        if isinstance(start, ModelConfig):
            start = Checkpoint(build_network(start), recipe.licence, 0)
        check_licence(start.licence, recipe.licence)
        sets = data.samples.sets[data.training].tolist()
        self._sets = tuple(dict.fromkeys([*start.data, *sets]))
        self._earlier_samples, config = start.trained_samples, start.network.config
        self._rank, processes = process_share()
        if recipe.batch % processes:
            raise DrfnetError(
                f"a batch of {recipe.batch} does not divide among {processes} processes"
            )
        self.scorer = Scorer(data.samples, device)
        self.optimiser = Optimiser(start.network.to(device), self.scorer, recipe.weight_decay)
        self.validation = Validation(
            data.samples, config, data.validation, recipe.validation_samples, recipe.batch
        )
        self._batches = Batches(
            data.samples,
            config,
            data.training,
            recipe.set_weights,
            recipe.augmentation,
            recipe.batch,
            recipe.seed,
            slice(self._rank, None, processes),
        )
        made_from = [asdict(config), asdict(recipe), self._earlier_samples, data.training.tolist()]
        digest = hashlib.sha256(json.dumps(made_from).encode() + data.samples.frame_s.tobytes())
        self._fingerprint = digest.hexdigest()
        if (folder / STATE).exists():
            self._resume()
        elif (folder / BEST).exists():
            raise DrfnetError(f"{folder} already holds weights: choose another folder")
        folder.mkdir(parents=True, exist_ok=True)

    def train(self, workers: int = 0, tensorboard: bool = True) -> Path:
        """Run to the end. Returns the path of the best weights."""
        recipe, leads = self.recipe, self._rank == 0
        every = max(1, recipe.steps // recipe.validations)
        bar = tqdm(
            None, "training", recipe.steps, initial=self.step, disable=not leads, mininterval=1
        )
        with ExitStack() as stack, bar:
            log = self._tensorboard(stack) if leads and tensorboard else lambda *_: None
            saved_s = time.monotonic()
            if leads and self.step == 0:
                self._save_state()
                if self._earlier_samples:  # fine-tuning must beat its start to replace it
                    self._validate(log, bar)
            for batch in self._remaining(workers):
                self.step += 1
                progress = self.step / recipe.steps
                rate = recipe.rate * min(progress / 0.03, 1, 0.02 + (1 - progress) / 0.7)
                blend = 1 / max(1.0, min(self.step / 3, recipe.averaging * recipe.steps))
                loss = self.optimiser.step(batch, rate, blend)
                bar.update()
                if not leads:
                    continue
                if self.step % 50 == 0:
                    if not math.isfinite(loss):
                        raise DrfnetError(
                            f"the loss is not finite at step {self.step}: lower --rate"
                        )
                    log("train/nll", float(loss), self.step)
                due = self.step % every == 0 or self.step == recipe.steps
                if due:
                    self._validate(log, bar)
                if due or time.monotonic() - saved_s > _SAVE_EVERY_S:
                    self._save_state()
                    saved_s = time.monotonic()
        return self.folder / BEST

    def _tensorboard(self, stack: ExitStack) -> Log:
        from torch.utils.tensorboard import SummaryWriter

        writer = SummaryWriter(self.folder, purge_step=self.step + 1, flush_secs=10)
        return stack.enter_context(writer).add_scalar

    def _remaining(self, workers: int) -> Iterator[Batch]:
        steps = range(self.step, self.recipe.steps)
        return iter(DataLoader(self._batches, None, sampler=steps, num_workers=workers))

    def _validate(self, log: Log, bar: tqdm) -> None:
        losses = self.validation.losses(self.optimiser.average, self.scorer)
        scores = {name: float(np.nanmean(nll)) for name, nll in losses.items()}
        mean = float(np.mean(list(scores.values())))
        for name, score in (scores | {"mean": mean}).items():
            log(f"validation/{name}", score, self.step)
        bar.write(f"step {self.step}: " + ", ".join(f"{k} {v:.3f}" for k, v in scores.items()))
        if mean < self.best:
            self.best = mean
            learnt = self._earlier_samples + self.step * self.recipe.batch
            best = Checkpoint(
                self.optimiser.average, self.recipe.licence, learnt, self.recipe.parent, self._sets
            )
            save_checkpoint(self.folder / BEST, best)

    def _save_state(self) -> None:
        notes = {"run": self._fingerprint, "step": str(self.step), "best": repr(self.best)}
        write_tensors(self.folder / STATE, self.optimiser.state(), notes)

    def _resume(self) -> None:
        tensors, notes = read_tensors(self.folder / STATE)
        if notes.get("run") != self._fingerprint:
            raise DrfnetError(
                f"{self.folder} holds a run with other data or settings:"
                " repeat its command to resume it, or choose another folder"
            )
        self.optimiser.restore(tensors)
        self.step, self.best = int(notes["step"]), float(notes["best"])
