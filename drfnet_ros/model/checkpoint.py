"""Weights on disk: safetensors that carry their configuration, format version and licence."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from drfnet_ros.errors import DrfnetError
from drfnet_ros.model.config import ModelConfig
from drfnet_ros.model.network import Network, RealtimeNet, build_network

FORMAT_VERSION = 2
SHIPPED = {
    name: Path(__file__).parent / "weights" / f"{name}.safetensors" for name in ("realtime", "open")
}


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    licence: str
    trained_samples: int


def write_atomically(path: Path, tensors: dict[str, torch.Tensor], notes: dict[str, str]) -> None:
    """Write safetensors so that a crash leaves the old file or the new one, never half."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(save({k: v.detach().cpu().contiguous() for k, v in tensors.items()}, notes))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    try:
        with safe_open(path, framework="pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise DrfnetError(f"{path} is not a readable safetensors file: {error}") from None


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    notes = {
        "format_version": str(FORMAT_VERSION),
        "config": json.dumps(asdict(checkpoint.network.config)),
        "licence": checkpoint.licence,
        "trained_samples": str(checkpoint.trained_samples),
    }
    write_atomically(path, checkpoint.network.state_dict(), notes)


def _from_version_1(tensors: dict[str, torch.Tensor], network: Network) -> dict[str, torch.Tensor]:
    """Inputs that version 1 lacks get weights of zero, so it forecasts as it always did."""
    if not isinstance(network, RealtimeNet):
        return tensors
    name, track_features = "track.0.weight", 61
    old, new = tensors[name], network.state_dict()[name]
    unused = old.new_zeros(len(old), new.shape[1] - old.shape[1])
    weight = torch.cat([old[:, :track_features], unused, old[:, track_features:]], dim=1)
    return tensors | {name: weight}


def load_checkpoint(weights: str | Path) -> Checkpoint:
    """Load trained weights, by a shipped name or a path."""
    path = SHIPPED.get(str(weights), Path(weights).expanduser())
    tensors, notes = read_tensors(path)
    if "format_version" not in notes:
        raise DrfnetError(f"{path} holds no drfnet_ros weights: it has no format version")
    if notes["format_version"] not in ("1", str(FORMAT_VERSION)):
        raise DrfnetError(
            f"{path} has format version {notes['format_version']}, and this release reads"
            f" up to {FORMAT_VERSION}: upgrade drfnet_ros"
        )
    try:
        fields = json.loads(notes["config"])
        fields = {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}
        network = build_network(ModelConfig(**fields))
        if notes["format_version"] == "1":
            tensors = _from_version_1(tensors, network)
        network.load_state_dict(tensors)
        checkpoint = Checkpoint(network.eval(), notes["licence"], int(notes["trained_samples"]))
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise DrfnetError(f"{path} is a corrupt checkpoint: {error!r}") from None
    if checkpoint.trained_samples <= 0:
        raise DrfnetError(f"{path} holds untrained weights: run `drfnet train`")
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise DrfnetError(f"{path} is a corrupt checkpoint: some weights are not finite")
    return checkpoint
