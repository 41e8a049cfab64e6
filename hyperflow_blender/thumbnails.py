"""The pictures on models' cards, as icons."""

import base64
import math
from contextlib import suppress
from functools import cache
from typing import Any

import bpy.utils.previews
import numpy as np


@cache
def _previews() -> Any:
    return bpy.utils.previews.new()


@cache
def icon_of(thumbnail: str) -> int:
    """0, which is no icon, if the card has no picture or a damaged one."""
    with suppress(ValueError):
        grey = np.frombuffer(base64.b64decode(thumbnail), np.uint8) / np.float32(255)
        if side := math.isqrt(len(grey)):
            grey = grey.reshape(side, side)[::-1]
            preview = _previews().new(str(len(_previews())))
            pixels = np.stack([grey, grey, grey, (grey > 0).astype(np.float32)], axis=2)
            step = max(side // 32, 1)
            small = pixels[::step, ::step]
            preview.image_size, preview.icon_size = pixels.shape[:2], small.shape[:2]
            preview.image_pixels_float.foreach_set(pixels.ravel())
            preview.icon_pixels_float.foreach_set(small.ravel())
            return preview.icon_id
    return 0


def forget() -> None:
    bpy.utils.previews.remove(_previews())
    _previews.cache_clear()
    icon_of.cache_clear()
