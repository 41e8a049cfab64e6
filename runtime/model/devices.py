"""Choosing where tensors live."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from ..errors import HyperFlowError

Result = TypeVar("Result")


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for `auto` the first available of CUDA, Apple's MPS and the CPU."""
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0  # a card counts even if its driver is too old
    counts = {"cuda": cards, "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, _, index = name.lower().partition(":")
    if kind not in counts or not (index or "0").isdecimal():
        raise HyperFlowError(f"'{name}' is not a device: use auto, cuda, cuda:N, mps or cpu.")
    if int(index or 0) >= counts[kind]:
        raise HyperFlowError(f"The device '{name}' is not available on this computer: use auto or cpu.")
    return torch.device(name.lower())


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """CUDA sums gradients in any order unless told not to, and a fit would then differ from run to run."""
    needed = device.type == "cuda" and not torch.are_deterministic_algorithms_enabled()
    if needed:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        if needed:
            torch.use_deterministic_algorithms(False)


def describe(device: torch.device) -> str:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
    return f"{name}, torch {torch.__version__}"


def with_cpu_fallback(job: Callable[[str], Result], device: str, tell: Callable[[str], None]) -> Result:
    """Run `job` on the named device. If a GPU runs out of memory, `tell` the user and run it on the CPU."""
    try:
        return job(device)
    except RuntimeError as error:  # MPS has no error class of its own for this
        if "out of memory" not in str(error) or device == "cpu":
            raise
    torch.cuda.empty_cache()
    tell("The GPU ran out of memory, so the job was done again on the CPU.")
    return job("cpu")
