"""One step of optimisation, and the state that it changes."""

import copy

import torch
from torch import Tensor, distributed

from drfnet_ros.model.network import Network
from drfnet_ros.training.batches import Batch, Scorer
from drfnet_ros.training.soap import Soap

_FLOOR = 1e-7  # a true cell with less mass is probably mislabelled, and gives no gradient
_WARM_UP_STEPS = 3


class Optimiser:
    """SOAP with an average of the weights. On one GPU the whole step is a CUDA graph."""

    def __init__(self, network: Network, scorer: Scorer, weight_decay: float) -> None:
        self.network, self.average, self._scorer = network, copy.deepcopy(network), scorer
        self._parameters = list(network.parameters())
        self._device = self._parameters[0].device
        self._soap = Soap(network.named_parameters(), weight_decay)
        self._blend = torch.zeros((), device=self._device)
        self._graphed = self._device.type == "cuda" and not distributed.is_initialized()
        self._graph: tuple[torch.cuda.CUDAGraph, Batch, Tensor] | None = None

    def state(self) -> dict[str, Tensor]:
        """Every tensor that a step changes, by name."""
        tensors = self._soap.state()
        for part, network in (("weights", self.network), ("average", self.average)):
            tensors |= {f"{part}/{name}": p.detach() for name, p in network.named_parameters()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(tensors[name])

    def step(self, batch: Batch, rate: float, blend: float) -> Tensor:
        """Learn from a batch at the given rate, and move the average that far. Returns the loss."""
        self._soap.prepare(rate)
        self._blend.fill_(blend)
        if not self._graphed:
            return self._learn(batch.map(lambda part: part.to(self._device)))
        graph, inputs, loss = self._graph = self._graph or self._capture(batch)
        for target, part in zip(inputs.tensors, batch.tensors, strict=True):
            target.copy_(part, non_blocking=True)
        graph.replay()
        return loss

    def _capture(self, batch: Batch) -> tuple[torch.cuda.CUDAGraph, Batch, Tensor]:
        inputs = batch.map(lambda part: part.to(self._device))
        before = {name: tensor.clone() for name, tensor in self.state().items()}
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_STEPS):
                self._learn(inputs)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            loss = self._learn(inputs)
        self.restore(before)
        return graph, inputs, loss

    def _learn(self, batch: Batch) -> Tensor:
        self.network.zero_grad()
        nll = -torch.log(self._scorer.mass(self.network, batch) + _FLOOR)
        # Over all steps, known or not: the shares of several processes then simply average.
        loss = (nll * batch.known).mean()
        loss.backward()
        gradients = [p.grad for p in self._parameters if p.grad is not None]
        if distributed.is_initialized():
            flat = torch.cat([gradient.flatten() for gradient in gradients])
            distributed.all_reduce(flat)
            flat /= distributed.get_world_size()
            for gradient, part in zip(
                gradients, flat.split([g.numel() for g in gradients]), strict=True
            ):
                gradient.copy_(part.view(gradient.shape))
        torch.nn.utils.clip_grad_norm_(self._parameters, 2.0)
        self._soap.step()
        with torch.no_grad():
            for mean, now in zip(self.average.parameters(), self._parameters, strict=True):
                mean.lerp_(now, self._blend)
        return loss.detach() / batch.known.float().mean()
