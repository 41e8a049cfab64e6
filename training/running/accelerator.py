"""What a device can do to train faster."""

import torch
from llvmlite.binding import get_host_cpu_features


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))
