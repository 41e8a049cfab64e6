"""Previews, drawn over the viewport. They are no objects, so undo, saving and cancelling never meet them."""

from typing import Any

import bpy
import numpy as np

COLOUR = np.array([0.45, 0.62, 0.85])
LIGHT = np.array([0.35, -0.5, 0.79])

_waiting: list[np.ndarray] = []
_batches: list[Any] = []
_handler: Any = None


def show(vertices: np.ndarray, faces: np.ndarray) -> None:
    global _handler
    _waiting.append(vertices[faces].astype(np.float32))
    if _handler is None:
        _handler = bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW")


def clear() -> None:
    global _handler
    if _handler is not None:
        bpy.types.SpaceView3D.draw_handler_remove(_handler, "WINDOW")
    _handler = None
    _waiting.clear()
    _batches.clear()


def _draw() -> None:
    import gpu
    from gpu_extras.batch import batch_for_shader

    shader = gpu.shader.from_builtin("SMOOTH_COLOR")
    while _waiting:
        corners = _waiting.pop()
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        shades = 0.6 + 0.4 * normals @ LIGHT / (np.linalg.norm(normals, axis=1) + 1e-30)
        colours = np.insert(np.outer(shades, COLOUR), 3, 1, axis=1).repeat(3, axis=0).astype(np.float32)
        _batches.append(batch_for_shader(shader, "TRIS", {"pos": corners.reshape(-1, 3), "color": colours}))
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.depth_mask_set(True)
    for batch in _batches:
        batch.draw(shader)
    gpu.state.depth_mask_set(False)
    gpu.state.depth_test_set("NONE")
