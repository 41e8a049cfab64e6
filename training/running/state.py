"""A run's resumable state: one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from hyperflow.errors import HyperFlowError
from hyperflow.files.atomic import write_bytes
from hyperflow.model import Architecture, Network

from .settings import Settings

STATE_VERSION = 4
METADATA_KEY = "hyperflow_training"


@dataclass
class State:
    settings: Settings
    network: Network
    optimiser: dict[str, Tensor] = field(default_factory=dict)
    seconds: float = 0.0
    steps: int = 0
    finished: bool = False
    history: list[dict[str, float]] = field(default_factory=list)


def save_state(state: State, path: Path) -> None:
    tensors = {f"network:{name}": value for name, value in state.network.state_dict().items()}
    tensors |= {f"optimiser:{name}": value for name, value in state.optimiser.items()}
    header = {
        "format": STATE_VERSION,
        "settings": asdict(state.settings),
        "architecture": asdict(state.network.architecture),
        "progress": {name: getattr(state, name) for name in ("seconds", "steps", "finished", "history")},
    }
    on_cpu = {name: value.cpu() for name, value in tensors.items()}
    write_bytes(path, safetensors.torch.save(on_cpu, {METADATA_KEY: json.dumps(header)}))


def load_state(path: Path) -> State:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()[METADATA_KEY])
        if header["format"] > STATE_VERSION:
            raise HyperFlowError(f"{path} comes from a newer HyperFlow (format {header['format']}): please update.")
        groups: dict[str, dict[str, Tensor]] = {"network": {}, "optimiser": {}}
        for key, value in safetensors.torch.load(path.read_bytes()).items():
            group, name = key.split(":")
            groups[group][name] = value
        network = Network(Architecture.from_stored(header["architecture"]))
        network.load_state_dict(groups["network"])
        header["settings"].pop("fast_cuda", None)  # some states of format 2 have this option, which is no more
        return State(Settings(**header["settings"]), network, groups["optimiser"], **header["progress"])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise HyperFlowError(f"{path} is damaged, so the run cannot be resumed: delete it to start again.") from error
