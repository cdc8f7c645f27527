"""DRF-Net at both sizes: from a pedestrian's view to their distribution at every step."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from drfnet_ros.features.neighbours import NEIGHBOUR_FEATURES
from drfnet_ros.features.track import TRACK_FEATURES
from drfnet_ros.features.view import CHANNEL_GROUPS, CHANNELS, DIRECTIONS, View
from drfnet_ros.model.config import (
    ATTENTIONS,
    CELL_M,
    GATED_BLOCKS,
    MIXTURE_HEADS,
    SOCIAL,
    ModelConfig,
)
from drfnet_ros.model.distributions import (
    POTENTIAL_RANGE,
    Categorical,
    Distribution,
    FlowDistribution,
    Mixture,
    ReweightedMixture,
    from_bits,
)
from drfnet_ros.model.heads import GRID_HEADS, GatedFlow
from drfnet_ros.model.motion_prior import MixtureHead, MotionPrior
from drfnet_ros.model.pyramid import Pyramid
from drfnet_ros.model.resnet import ResNetPyramid


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


class GatedBlock(nn.Module):
    """A residual block that multiplies features: how far to trust one often depends on another."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter, self.leave = nn.Linear(width, 2 * width), nn.Linear(width, width)

    def forward(self, state: Tensor) -> Tensor:
        gate, value = self.enter(state).chunk(2, dim=-1)
        return state + self.leave(functional.silu(gate) * value)


class Companions(nn.Module):
    """Several weighted means of the neighbours, which stay in range however dense the crowd.

    One may follow a companion while another watches whoever is about to cross.
    """

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Linear(NEIGHBOUR_FEATURES, 2 * SOCIAL)
        self.mix = nn.Linear(2 * SOCIAL, 2 * SOCIAL)
        self.leave = nn.Linear(2 * SOCIAL, ATTENTIONS + SOCIAL)

    def forward(self, neighbours: Tensor) -> Tensor:
        hidden = functional.silu(self.enter(neighbours))
        hidden = hidden + functional.silu(self.mix(hidden))
        logit, encoded = self.leave(hidden).split([ATTENTIONS, SOCIAL], dim=2)
        weight = torch.exp(logit.clamp(max=8) - 2) * neighbours[..., :1]
        weight = weight / (1 + weight.sum(dim=1, keepdim=True))
        encoded = encoded.unflatten(2, (ATTENTIONS, -1))
        return (weight[..., None] * encoded).sum(dim=1).flatten(1)


class Network(nn.Module):
    """Calling one with a `View` gives a `Distribution`, whatever its size and head."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.has_grid = config.head in GRID_HEADS
        if (config.backbone, config.head) == ("pyramid", "drf"):
            self.head: nn.Module = GatedFlow(config)
        elif self.has_grid:
            self.head = GRID_HEADS[config.head](config)
        else:
            self.head = MixtureHead(config.hidden, MIXTURE_HEADS[config.head])


class RealtimeNet(Network):
    """The head reshapes a motion prior, which carries what the track alone says."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.social = Companions()
        self.track = _mlp(TRACK_FEATURES + DIRECTIONS + SOCIAL, config.hidden, config.hidden)
        self.pyramid = Pyramid(config)
        self.fuse = _mlp(config.hidden + config.context, config.hidden, config.hidden)
        self.blocks = nn.Sequential(*(GatedBlock(config.hidden) for _ in range(GATED_BLOCKS)))
        if self.has_grid:
            self.prior = MotionPrior(config.hidden, config.components)

    def forward(
        self, view: View, context_kept: Tensor | None = None, phase: Tensor | None = None
    ) -> Distribution:
        """`context_kept` is a dropout mask, drawn with the batch so that a run can repeat.

        A `phase` (1,) asks for just that one of each second's steps.
        """
        raster, track, neighbours, directions = self._blinded(view)
        # Only the raster may be read in half precision, which is too coarse for a velocity.
        with torch.autocast(raster.device.type, enabled=False):
            state = self.track(torch.cat([track, directions, self.social(neighbours)], dim=1))
        features, context = (part.float() for part in self.pyramid(raster, state))
        with torch.autocast(raster.device.type, enabled=False):
            context = context if context_kept is None else context * context_kept
            state = state + self.fuse(torch.cat([state, context], dim=1))
            state = functional.silu(self.blocks(state))
            if not self.has_grid:
                return Mixture(self.head(state, track, phase))
            prior = self.prior(state, track, phase)
            if isinstance(self.head, GatedFlow):
                flowing = FlowDistribution(prior, self.head(state, features))
                return flowing if phase is None else ReweightedMixture(prior, flowing.factor(phase))
            potential = self.head(state, features, torch.zeros_like(features[:, 0]), phase)
            return ReweightedMixture(prior, from_bits(potential.clamp(*POTENTIAL_RANGE).flatten(2)))

    def _blinded(self, view: View) -> View:
        if not self.config.blind_to:
            return view
        kept = view.raster.new_ones(1, CHANNELS)
        for group in self.config.blind_to:
            kept[:, CHANNEL_GROUPS[group]] *= 0
        return view.keeping(kept)


class PaperNet(Network):
    """As published: everything is read from the raster."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.backbone = ResNetPyramid(config)
        if not self.has_grid:
            self.summary = _mlp(2 * config.features, config.hidden, config.hidden)

    def forward(
        self, view: View, context_kept: Tensor | None = None, phase: Tensor | None = None
    ) -> Distribution:
        features = self.backbone(view.raster)
        count, _, rows, columns = features.shape
        _, ahead_m, aside_m = self.config.reach_m
        pooled = features.mean(dim=(2, 3))
        if not self.has_grid:
            own = features[:, :, round(ahead_m / CELL_M), columns // 2]
            state = functional.silu(self.summary(torch.cat([own, pooled], dim=1))).float()
            with torch.autocast(state.device.type, enabled=False):
                return Mixture(self.head(state, state.new_zeros(count, TRACK_FEATURES), phase))
        x_m = ahead_m - CELL_M * (torch.arange(rows, device=features.device) + 0.5)
        y_m = aside_m - CELL_M * (torch.arange(columns, device=features.device) + 0.5)
        start = -2 * torch.log1p(x_m[:, None] ** 2 + y_m**2).expand(count, -1, -1)
        return Categorical(self.head(pooled, features, start, phase), ahead_m, aside_m)


def build_network(config: ModelConfig) -> Network:
    """An untrained network."""
    if config.backbone == "resnet18":
        return PaperNet(config)
    return RealtimeNet(config).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
