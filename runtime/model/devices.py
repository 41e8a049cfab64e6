"""Choosing where tensors live."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from llvmlite.binding import get_host_cpu_features

from ..errors import HyperFlowError
from .device_trial import fault_of


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for `auto` CUDA if it works, and else the CPU.

    Apple's MPS is used only by name, because a fault of its kernels can end the process or pass in silence.
    """
    if name.lower() == "cpu":
        return torch.device("cpu")
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0  # a card counts even if its driver is too old
    counts = {"cuda": cards, "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        return torch.device("cuda" if cards and not fault_of("cuda") else "cpu")
    kind, _, index = name.lower().partition(":")
    if kind not in counts or not (index or "0").isdecimal():
        raise HyperFlowError(f"'{name}' is not a device: use auto, cuda, cuda:N, mps or cpu.")
    if int(index or 0) >= counts[kind]:
        raise HyperFlowError(f"The device '{name}' is not available on this computer: use auto or cpu.")
    if kind != "cpu" and (fault := fault_of(name.lower())):
        raise HyperFlowError(f"The device '{name}' cannot run this PyTorch ({fault}): use auto or cpu.")
    return torch.device(name.lower())


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))


def device_for_fitting(name: str) -> str:
    """A fit is hundreds of tiny operations a step, with a tree search between, which a card cannot speed up."""
    return "cpu" if name == "auto" else name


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
