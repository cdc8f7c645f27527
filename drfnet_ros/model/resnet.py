"""The paper's backbone: ResNet-18 with GroupNorm, and a feature pyramid down to a quarter."""

import math

from torch import Tensor, nn
from torch.nn import functional

from drfnet_ros.model.config import ModelConfig

RASTER_CHANNELS = 76


def conv_norm(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.GroupNorm(math.gcd(max(outputs // 4, 1), 32), outputs),
    )


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = conv_norm(inputs, outputs, 3, stride)
        self.second = conv_norm(outputs, outputs)
        same = stride == 1 and inputs == outputs
        self.skip = nn.Identity() if same else conv_norm(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.second(self.first(x).relu()) + self.skip(x)).relu()


class ResNetPyramid(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        widths = config.widths
        self.stem = nn.Sequential(
            conv_norm(RASTER_CHANNELS, widths[0], 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        )
        self.stages = nn.ModuleList(
            nn.Sequential(_Block(inputs, width, stride), _Block(width, width, 1))
            for inputs, width, stride in zip(
                (widths[0], *widths[:-1]), widths, (1, 2, 2, 1), strict=True
            )
        )
        self.laterals = nn.ModuleList(nn.Conv2d(width, widths[-1], 1) for width in widths)
        self.embed = nn.Conv2d(widths[-1], config.features, 1)

    def forward(self, raster: Tensor) -> Tensor:
        level, levels = self.stem(raster), []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            level = stage(level)
            levels.append(lateral(level))
        merged = levels.pop()
        for level in reversed(levels):
            merged = level + functional.interpolate(merged, level.shape[2:], mode="bilinear")
        return self.embed(merged)
