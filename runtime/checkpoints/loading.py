"""Turning a model's name into a loaded model, and keeping the last few warm."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch

from ..errors import HyperFlowError, TermsWarning
from ..model.devices import choose_device
from .catalogue import chosen_by, model_path
from .checkpoint import Model, load_model

ModelChoice = str | Path | Model


def load(model: ModelChoice, device: str = "auto") -> Model:
    """A bundled model by name, or a checkpoint file. A model that is already loaded stays where it is."""
    if isinstance(model, Model):
        return model
    path = model_path(model).absolute()
    status = path.stat()
    return _load(path, (status.st_mtime_ns, status.st_size), choose_device(device))


def load_all(choice: ModelChoice | Sequence[ModelChoice], device: str, commercial_only: bool = False) -> list[Model]:
    """The models to choose among. "auto" and "all" stand for bundled ones, as `chosen_by` says."""
    choices = [choice] if isinstance(choice, ModelChoice) else choice
    named = [name for each in choices for name in (chosen_by(each) if isinstance(each, str) else [each])]
    models = [model for name in named if (model := load(name, device)).card.commercial_use or not commercial_only]
    if not models:
        raise HyperFlowError("None of the chosen models allows commercial use." if named else "No model was chosen.")
    return models


def terms_of(model: Model) -> list[str]:
    """What every interface must say of a model whose card does not allow commercial use."""
    if model.card.commercial_use:
        return []
    return [f"The {model.name} model is not cleared for commercial use: its data's terms are {model.card.terms}."]


def warn_of_terms(model: Model) -> Model:
    for text in terms_of(model):
        warnings.warn(text, TermsWarning, stacklevel=3)
    return model


@lru_cache(maxsize=12)
def _load(path: Path, version: tuple[int, int], device: torch.device) -> Model:
    return load_model(path, device)
