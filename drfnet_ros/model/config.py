"""The forecast's shape, and the network's."""

from dataclasses import dataclass

import numpy as np

from drfnet_ros.errors import DrfnetError

STEPS = 50
STEP_S = 0.2
PHASES = 5  # steps in a second
CELL_M = 0.5
HORIZONS_S = np.round(STEP_S * np.arange(1, STEPS + 1), 6)

SOCIAL = 32  # numbers that sum up a pedestrian's neighbours
ATTENTIONS = 4  # weighted means that those are divided among
GATED_BLOCKS = 2

MIXTURE_HEADS = {"density": 1, "mdn4": 4, "mdn8": 8}
HEADS = (*MIXTURE_HEADS, "convlstm", "fc", "drr", "drf")
_MAX_WIDTH = 512


@dataclass(frozen=True)
class ModelConfig:
    """Everything needed to rebuild a network.

    Attributes:
        backbone: `pyramid` on the 24 x 24 view, or `resnet18` on the paper's raster.
        head: One of `HEADS`.
        widths: Channels at each of the backbone's four levels, finest first.
        features: Channels of the scene embedding that the head reads.
        hidden: Width of the fully connected layers.
        context: Numbers that sum up the whole view for those layers (`pyramid`).
        components: Gaussians in the motion prior (`pyramid`).
        reach_m: How far the raster reaches behind, ahead and to each side (`resnet18`).
        blind_to: Inputs that are always left out, for ablations: `map`, `actors` (`pyramid`).
    """

    backbone: str = "pyramid"
    head: str = "drf"
    widths: tuple[int, ...] = (16, 24, 32, 48)
    features: int = 16
    hidden: int = 192
    context: int = 32
    components: int = 12
    reach_m: tuple[int, ...] = (22, 50, 26)
    blind_to: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.head not in HEADS:
            raise DrfnetError(f"unknown head {self.head!r}: use one of {', '.join(HEADS)}")
        if self.backbone not in ("pyramid", "resnet18"):
            raise DrfnetError(f"unknown backbone {self.backbone!r}: use pyramid or resnet18")
        sizes = *self.widths, self.features, self.hidden, self.context, self.components
        if len(self.widths) != 4 or not all(0 < size <= _MAX_WIDTH for size in sizes):
            raise DrfnetError(f"a network has four levels, and widths from 1 to {_MAX_WIDTH}")
        if len(self.reach_m) != 3 or any(r % 2 or not 0 < r <= 60 for r in self.reach_m):
            raise DrfnetError("reach_m is three even numbers of metres, up to 60")
        if set(self.blind_to) - {"map", "actors"}:
            raise DrfnetError("blind_to may name only map and actors")


PRESETS = {
    "realtime": ModelConfig(),
    "paper": ModelConfig(backbone="resnet18", widths=(64, 128, 256, 256), features=128, hidden=256),
}
