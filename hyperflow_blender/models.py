"""The models on offer: the bundled ones, and those that the user added in the preferences."""

import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy

from ..runtime.checkpoints.card import Card, read_header
from ..runtime.checkpoints.catalogue import SUFFIX, bundled_paths
from ..runtime.errors import HyperFlowError
from .installation import preferences

AUTO = "auto"
Item = tuple[str, str, str, int]
_items_in_use: dict[Item, Item] = {}  # Blender keeps only pointers into an enum's strings


def available() -> dict[str, Path]:
    """Files by the name that the worker takes: a bundled model's own, or a path."""
    found = bundled_paths()
    for entry in preferences().own_models:
        if entry.path:
            path = Path(bpy.path.abspath(entry.path))
            found |= {str(file): file for file in (sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path])}
    return found


def for_worker(choice: str) -> str | list[str]:
    if choice.lower() != AUTO:
        return str(bpy.path.abspath(choice))
    cards = {name: card_of(path) for name, path in available().items()}
    usable = {name: card for name, card in cards.items() if isinstance(card, Card)}
    return [name for name, card in usable.items() if card.commercial_use or not preferences().commercial_only]


def card_of(path: Path) -> Card | str:
    """The model's card, or a sentence on why it has none."""
    return _card(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=256)
def _card(path: Path, version: int) -> Card | str:
    try:
        return read_header(path).card
    except HyperFlowError as error:
        return str(error)


def named_items(owner: Any, context: Any) -> list[Item]:
    items = []
    for name, path in available().items():
        card = card_of(path)
        about = f"Trained on {card.data}. Terms: {card.terms}" if isinstance(card, Card) else card
        # The number is what a .blend file keeps, so it must not depend on the list's order.
        item = (name, path.stem.title(), about, 0 if name == "chair" else zlib.crc32(name.encode()) % 2**23 + 2)
        items.append(_items_in_use.setdefault(item, item))
    return items


def items_with_auto(owner: Any, context: Any) -> list[Item]:
    automatic = (AUTO, "Automatic", "Try every model, and use the one that fits best", 0)
    items = [automatic, *((*item[:3], item[3] + 1) for item in named_items(owner, context))]
    return [_items_in_use.setdefault(item, item) for item in items]
