"""The grid heads. Each turns the scene embedding F into log potentials (n, steps, y, x)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from drfnet_ros.model.config import STEPS, ModelConfig
from drfnet_ros.model.distributions import POTENTIAL_RANGE
from drfnet_ros.model.motion_prior import Curves
from drfnet_ros.model.resnet import conv_norm

# (step, previous potential, where to put the result) -> previous + residual_step(previous, F)
Advance = Callable[[int, Tensor, Tensor | None], Tensor]
_STAGES = 10


class GatedResiduals(nn.Module):
    """The real-time residual: sigmoid(a·F) (b·F - previous potential), cell by cell.

    The weights a and b are predicted for each pedestrian and each second ahead. All the work on F
    is then one matrix product, and a step is one pass over the grid.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.curves = Curves(config.hidden, 0.05 * torch.randn(2 * config.features))

    def forward(self, state: Tensor, features: Tensor) -> Advance:
        span = STEPS // _STAGES
        weights = self.curves(state)[:, span - 1 :: span].unflatten(2, (2, -1)).flatten(1, 2)
        drives = (weights @ features.flatten(2)).view(-1, _STAGES, 2, *features.shape[2:])
        gates = drives[:, :, 0].sigmoid().unbind(1)
        targets = (3 * drives[:, :, 1]).clamp_(*POTENTIAL_RANGE).unbind(1)

        def advance(step: int, previous: Tensor, out: Tensor | None) -> Tensor:
            return torch.lerp(previous, targets[step // span], gates[step // span], out=out)

        return advance


class ConvolutionalResiduals(nn.Module):
    """The paper's residual: five convolutions, with weights of their own at each step."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        wide, half = config.features, max(config.features // 2, 1)
        self.encoders = nn.ModuleList(
            nn.Sequential(
                conv_norm(1, half),
                nn.ReLU(),
                conv_norm(half, half),
                nn.ReLU(),
                conv_norm(half, wide),
            )
            for _ in range(STEPS)
        )
        self.decoders = nn.ModuleList(
            nn.Sequential(conv_norm(wide, wide), nn.ReLU(), nn.Conv2d(wide, 1, 3, padding=1))
            for _ in range(STEPS)
        )

    def forward(self, state: Tensor, features: Tensor) -> Advance:
        def advance(step: int, previous: Tensor, out: Tensor | None) -> Tensor:
            mixed = (self.encoders[step](previous[:, None]) + features).relu()
            return torch.add(previous, self.decoders[step](mixed)[:, 0], out=out)

        return advance


def _residuals(config: ModelConfig) -> nn.Module:
    return (GatedResiduals if config.backbone == "pyramid" else ConvolutionalResiduals)(config)


class DiscreteResidualFlow(nn.Module):
    """potential[t] = potential[t-1] + residual_t(potential[t-1], F)"""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.residuals = _residuals(config)

    def forward(self, state: Tensor, features: Tensor, start: Tensor) -> Tensor:
        advance, potentials = self.residuals(state, features), [start]
        # Autograd cannot follow writes into a buffer, which save a third of the time otherwise.
        out = (
            None
            if torch.is_grad_enabled()
            else start.new_empty(len(start), STEPS, *start.shape[1:])
        )
        for step, into in enumerate([None] * STEPS if out is None else out.unbind(1)):
            potentials.append(advance(step, potentials[-1], into))
        return torch.stack(potentials[1:], dim=1) if out is None else out


class FullyConvolutional(nn.Module):
    """Every step on its own, by a 1 x 1 convolution."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.logits = nn.Conv2d(config.features, STEPS, 1)

    def forward(self, state: Tensor, features: Tensor, start: Tensor) -> Tensor:
        return self.logits(features).contiguous()


class DiscreteResidualRefinement(FullyConvolutional):
    """potential[t] = independent[t] + residual_t(potential[t-1], F)"""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.residuals = _residuals(config)

    def forward(self, state: Tensor, features: Tensor, start: Tensor) -> Tensor:
        advance, potentials = self.residuals(state, features), [start]
        for step, independent in enumerate(super().forward(state, features, start).unbind(1)):
            potentials.append(independent + advance(step, potentials[-1], None) - potentials[-1])
        return torch.stack(potentials[1:], dim=1)


class ConvLstm(nn.Module):
    """One cell for all steps. It starts from F and reads the previous step's marginal."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.gates = nn.Conv2d(config.features + 1, 4 * config.features, 3, padding=1)
        self.first_cell = nn.Parameter(torch.zeros(config.features, 1, 1))
        self.logits = nn.Conv2d(config.features, 1, 1)

    def forward(self, state: Tensor, features: Tensor, start: Tensor) -> Tensor:
        hidden, cell, potentials = features, self.first_cell[None], [start[:, None]]
        for _ in range(STEPS):
            # Scaled to a peak of 1: a cell's own mass is too small an input to learn from.
            marginal = (potentials[-1] - potentials[-1].amax(dim=(2, 3), keepdim=True)).exp()
            enter, keep, show, new = self.gates(torch.cat([hidden, marginal], 1)).chunk(4, dim=1)
            cell = (keep + 2).sigmoid() * cell + enter.sigmoid() * new.tanh()
            hidden = show.sigmoid() * cell.tanh()
            potentials.append(5 * self.logits(hidden))
        return torch.cat(potentials[1:], dim=1)


GRID_HEADS: dict[str, Callable[[ModelConfig], nn.Module]] = {
    "convlstm": ConvLstm,
    "fc": FullyConvolutional,
    "drr": DiscreteResidualRefinement,
    "drf": DiscreteResidualFlow,
}
