"""Older checkpoints of the `realtime` preset, brought up to the current format.

Whatever a version lacks gets no say in the result, so it forecasts as it always did, and starts to
use the new parts once it is fine-tuned.
"""

import numpy as np

from drfnet_ros.model.config import ATTENTIONS, GATED_BLOCKS

Arrays = dict[str, np.ndarray]
# The inputs that each version added: to which layer, where they begin, and how many there are.
_INPUTS_ADDED = (
    (2, "track.0.weight", 61, 126),
    (3, "track.0.weight", 69, 31),
    (4, "social.0.weight", 12, 5),
    (4, "pyramid.stem.weight", 21, 2),
)


def migrated(arrays: Arrays, version: int) -> Arrays:
    arrays = dict(arrays)
    for since, layer, first, count in _INPUTS_ADDED:
        if version < since:
            arrays[layer] = np.insert(arrays[layer], [first] * count, 0, axis=1)
    if version < 4:
        _deepen(arrays)
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _deepen(arrays: Arrays) -> None:
    """Version 4 has several attentions in place of one, and more residual layers."""
    for part in ("weight", "bias"):
        arrays[f"social.enter.{part}"] = arrays.pop(f"social.0.{part}")
        last = arrays.pop(f"social.2.{part}")
        arrays[f"social.leave.{part}"] = np.concatenate([last[:1]] * (ATTENTIONS - 1) + [last])
    social, width = len(arrays["social.enter.bias"]), len(arrays["track.0.bias"])
    layers = {"social.mix": np.zeros((social, social))}
    # Two layers of zeros in a row would never learn, so a block's first is random.
    rng = np.random.default_rng(0)
    for block in range(GATED_BLOCKS):
        layers[f"blocks.{block}.enter"] = rng.normal(0, 0.5 / width**0.5, (2 * width, width))
        layers[f"blocks.{block}.leave"] = np.zeros((width, width))
    for name, weight in layers.items():
        arrays[f"{name}.weight"] = weight.astype(np.float32)
        arrays[f"{name}.bias"] = np.zeros(len(weight), np.float32)
