"""The models on offer: the bundled ones, those trained in Blender, and those added in the preferences."""

import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy

from ..runtime.checkpoints.card import Card, read_header
from ..runtime.checkpoints.catalogue import SUFFIX, bundled_paths, chosen_by
from ..runtime.errors import HyperFlowError
from .installation import preferences, trained_folder
from .thumbnails import icon_of

AUTO, ALL, FIRST = "auto", "all", "vessel"
Item = tuple[str, str, str, int, int]  # name, label, tooltip, icon and number
_items_in_use: dict[Item, Item] = {}  # Blender keeps only pointers into an enum's strings
_named_by_scripts: set[str] = set()


def available() -> dict[str, Path]:
    """Files by the name that the worker takes: a bundled model's own, or a path."""
    found = bundled_paths() | {str(file): file for file in sorted(trained_folder().glob(f"*{SUFFIX}"))}
    for entry in preferences().own_models:
        if entry.path:
            path = Path(bpy.path.abspath(entry.path))
            found |= {str(file): file for file in (sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path])}
    return found


def for_worker(choice: str) -> dict[str, Any]:
    """The engine's options. It knows the bundled models, and the user's own are added here by the same rule."""
    model: str | list[str] = str(bpy.path.abspath(choice))
    if choice.lower() in (AUTO, ALL):
        cards = {name: card for name, path in available().items() if isinstance(card := card_of(path), Card)}
        model = chosen_by(choice, cards)
    else:
        _named_by_scripts.add(str(model))
    return {"model": model, "commercial_only": preferences().commercial_only}


def knowing(choice: str) -> dict[str, Any]:
    """Likewise for the user's own meshes, on which auto tries the categories too, and all of the user's models."""
    if choice.lower() != AUTO:
        return for_worker(choice)
    cards = {name: card for name, path in available().items() if isinstance(card := card_of(path), Card)}
    return for_worker(choice) | {
        "model": [name for name, card in cards.items() if card.commercial_use or name not in bundled_paths()]
    }


def own_files() -> list[str]:
    """Where the worker looks for a result's model, because a .blend file does not keep its folder."""
    return sorted((available().keys() | _named_by_scripts) - bundled_paths().keys())


def card_of(path: Path) -> Card | str:
    """The model's card, or a sentence on why it has none."""
    return _card(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=256)
def _card(path: Path, version: int) -> Card | str:
    try:
        return read_header(path).card
    except HyperFlowError as error:
        return str(error)


def title_of(name: str) -> str:
    return Path(name).stem.replace("_", " ").title()


def number_of(name: str) -> int:
    """What a .blend file keeps, so it must not depend on the list's order."""
    return 0 if name == "chair" else zlib.crc32(name.encode()) % 2**23 + 2


def named_items(owner: Any, context: Any) -> list[Item]:
    items = []
    for name, path in available().items():
        card = card_of(path)
        about = f"Trained on {card.data}. Terms: {card.terms}" if isinstance(card, Card) else card
        item = (name, title_of(name), about, icon_of(card.thumbnail if isinstance(card, Card) else ""), number_of(name))
        items.append(_items_in_use.setdefault(item, item))
    return items


def items_with_auto(owner: Any, context: Any) -> list[Item]:
    automatic = (AUTO, "Automatic", "The best fitting of the general models that allow commercial use", 0, 0)
    every = (ALL, "All", "The best fitting of all models, research-only ones too", 0, 2)
    items = [automatic, every, *((*item[:4], item[4] + 1) for item in named_items(owner, context))]
    return [_items_in_use.setdefault(item, item) for item in items]
