"""Reading a checkpoint file without torch: its arrays, configuration, licence and origin."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from drfnet_ros.errors import DrfnetError
from drfnet_ros.model.config import ModelConfig
from drfnet_ros.model.migration import migrated

FORMAT_VERSION = 4
SHIPPED = {
    name: Path(__file__).parent / "weights" / f"{name}.safetensors" for name in ("open", "realtime")
}


@dataclass(frozen=True)
class Weights:
    """A checkpoint's content, in the current format.

    Attributes:
        name: A shipped name, or the path.
        arrays: The network's state dict.
        parent: The weights that training started from; empty if it started from scratch.
        data: The names of the sets that it, and its parents, learnt from, where recorded.
    """

    name: str
    config: ModelConfig
    arrays: dict[str, np.ndarray]
    licence: str
    trained_samples: int
    parent: str
    data: tuple[str, ...]


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """A safetensors file's arrays and metadata."""
    try:
        with safe_open(path, framework="np") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, SafetensorError, TypeError) as error:
        raise DrfnetError(f"{path} is not a readable safetensors file: {error}") from None


def read_weights(weights: str | Path) -> Weights:
    """Read trained weights, by a shipped name or a path."""
    path = SHIPPED.get(str(weights), Path(weights).expanduser())
    if not path.exists():
        raise DrfnetError(
            f"{path} is not a readable safetensors file: it does not exist."
            f" The shipped weights are {' and '.join(SHIPPED)}"
        )
    arrays, notes = read_arrays(path)
    version = _format_version(path, notes)
    try:
        fields = json.loads(notes["config"])
        fields = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        config = ModelConfig(**fields)
        read = Weights(
            str(weights),
            config,
            migrated(arrays, version) if config.backbone == "pyramid" else arrays,
            notes["licence"],
            int(notes["trained_samples"]),
            notes.get("parent", ""),
            tuple(map(str, json.loads(notes.get("data", "[]")))),
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise DrfnetError(f"{path} is a corrupt checkpoint: {error!r}") from None
    if read.trained_samples <= 0:
        raise DrfnetError(f"{path} holds untrained weights: run `drfnet train`")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise DrfnetError(f"{path} is a corrupt checkpoint: some weights are not finite")
    return read


def _format_version(path: Path, notes: dict[str, str]) -> int:
    if "format_version" not in notes:
        raise DrfnetError(f"{path} holds no drfnet_ros weights: it has no format version")
    if notes["format_version"] not in map(str, range(1, FORMAT_VERSION + 1)):
        raise DrfnetError(
            f"{path} has format version {notes['format_version']}, and this release reads"
            f" up to {FORMAT_VERSION}: upgrade drfnet_ros"
        )
    return int(notes["format_version"])
