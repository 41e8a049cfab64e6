"""What a device can do to train faster."""

from dataclasses import dataclass
from functools import cache

import torch

from hyperflow.model import Architecture, Network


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
    return Abilities(recent, fast_cuda and recent and _kernels_run(device, architecture), fast_cuda)


@cache
def _kernels_run(device: torch.device, architecture: Architecture) -> bool:
    try:
        from ..objectives import kernels

        field = Network(architecture).to(device).decode(torch.zeros(1, architecture.latent, device=device))
        points = kernels.FusedField(field.weights, field.frames, field.width).flow(field.frames[0])[0]
        points.sum().backward()
        kernels.nearest_indices(points, points)
    except Exception as error:  # torch for Windows has no Triton, and Triton needs a C compiler
        print(f"Training without the Triton kernels, which is slower: {error}")
        return False
    return True
