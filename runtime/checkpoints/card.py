"""What a checkpoint says about itself. Reading it needs no torch, so the add-on can list models."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import HyperFlowError

FORMAT_VERSION = 4
METADATA_KEY = "hyperflow"
MAX_CHECKPOINT_BYTES = 512 * 2**20
MAX_HEADER_BYTES = 2**20
UPRIGHT, PRINCIPAL, LOCAL = "upright", "principal", "local"


@dataclass(frozen=True)
class Card:
    data: str = ""
    terms: str = "not stated"
    commercial_use: bool = False
    command: str = ""
    minutes: float = 0.0
    scores: dict[str, float] = field(default_factory=dict)
    parts: list[str] = field(default_factory=list)
    """The names of its parts, or none for a model of one flow."""
    size: float = 0.0
    """The longest side of a median shape, in metres, or 0 if it is not known."""
    thumbnail: str = field(default="", repr=False)
    """A square of grey levels in base64, a byte each, from the top row down. 0 is the background."""


@dataclass(frozen=True)
class Header:
    architecture: dict[str, Any]
    frame: str
    """`UPRIGHT`: Z up, facing -Y. `PRINCIPAL`: turned so that X, Y, Z hold ever more of the spread.
    `LOCAL`: the file holds the occupancy network."""
    card: Card


def damaged(path: Path, cause: str) -> HyperFlowError:
    return HyperFlowError(f"{path.name} is damaged or is not a HyperFlow model: {cause}.")


def read_header(path: Path) -> Header:
    try:
        if path.stat().st_size > MAX_CHECKPOINT_BYTES:
            raise damaged(path, f"it is larger than the limit of {MAX_CHECKPOINT_BYTES >> 20} MB")
        # Blender has no safetensors library. The format starts with a length and that much JSON.
        with path.open("rb") as file:
            text = file.read(min(int.from_bytes(file.read(8), "little"), MAX_HEADER_BYTES))
        return _parse(path, json.loads(json.loads(text)["__metadata__"][METADATA_KEY]))
    except OSError as error:
        raise HyperFlowError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(path, "it has no readable HyperFlow header") from error


def _parse(path: Path, stored: dict[str, Any]) -> Header:
    if stored["format"] > FORMAT_VERSION:
        raise HyperFlowError(f"{path.name} comes from a newer HyperFlow (format {stored['format']}): please update.")
    if stored["frame"] not in (UPRIGHT, PRINCIPAL, LOCAL):
        raise damaged(path, "its frame is unknown")
    return Header(dict(stored["architecture"]), stored["frame"], Card(**stored["card"]))
