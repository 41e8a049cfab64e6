"""Files and results hold sRGB bytes. Blender's attributes and glTF's hold linear light."""

import numpy as np

_LEVELS = np.arange(256) / 255
TO_LINEAR = np.where(_LEVELS < 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(np.float32)


def from_linear(colours: np.ndarray) -> np.ndarray:
    """From 0 to 1, both."""
    linear = colours.clip(0, 1)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055).clip(0, 1)
