"""Scores on held-out recordings, to choose a checkpoint by."""

import numpy as np
import torch

from drfnet_ros.errors import DrfnetError
from drfnet_ros.model.config import ModelConfig
from drfnet_ros.model.network import Network
from drfnet_ros.training.batches import Scorer, make_batch, usable
from drfnet_ros.training.samples import Samples


class Validation:
    """A fixed choice of samples from each set, scored at each whole second that is known."""

    def __init__(
        self, samples: Samples, config: ModelConfig, recordings: np.ndarray, per_set: int, size: int
    ) -> None:
        seen = usable(samples, recordings)
        if not len(seen):
            raise DrfnetError("nothing to validate on: no pedestrian is tracked for a second there")
        names, set_of = np.unique(samples.sets, return_inverse=True)
        member = set_of[samples.seen_recording[seen]]
        self.seen: dict[str, np.ndarray] = {}
        for number in np.unique(member):
            within = seen[member == number]
            self.seen[str(names[number])] = within[:: -(-len(within) // per_set)]
        self._make, self._size = (samples, config), size

    @torch.no_grad()
    def losses(self, network: Network, scorer: Scorer) -> dict[str, np.ndarray]:
        """For each set, the NLL (samples, seconds ahead); NaN where the truth is unknown."""
        device = next(network.parameters()).device
        losses = {}
        for name, seen in self.seen.items():
            parts = []
            for chunk in np.array_split(seen, -(-len(seen) // self._size)):
                batch = make_batch(*self._make, chunk).map(lambda part: part.to(device))
                nll = -scorer.mass(network, batch).clamp(min=1e-6).log()
                parts.append(nll.nan_to_num(np.inf).masked_fill(~batch.known, torch.nan).cpu())
            losses[name] = torch.cat(parts).numpy()
        return losses
