"""What a device can do to train faster."""

from dataclasses import dataclass
from functools import cache

import torch

from hyperflow.model import Architecture


@dataclass(frozen=True)
class Abilities:
    bfloat16: bool = False
    kernels: bool = False
    """Whether `kernels.py` runs. A step then affords more shapes and a finer mesh."""
    graphs: bool = False


def abilities_of(device: torch.device, architecture: Architecture, fast_cuda: bool) -> Abilities:
    if device.type != "cuda":
        return Abilities(device.type == "cpu" and torch.cpu._is_avx512_bf16_supported())
    recent = torch.cuda.is_bf16_supported(including_emulation=False)
    return Abilities(recent, fast_cuda and recent and architecture.field_width in _kernel_widths(device), fast_cuda)


@cache
def _kernel_widths(device: torch.device) -> tuple[int, ...]:
    try:
        from . import kernels

        kernels.nearest_indices(*torch.zeros(2, 1, 1, 3, device=device))
    except Exception as error:  # torch for Windows has no Triton, and Triton needs a C compiler
        print(f"Training without the Triton kernels, which is slower: {error}")
        return ()
    return kernels.WIDTHS
