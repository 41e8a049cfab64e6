"""HyperFlow: closed meshes from point clouds, and new shapes, on numpy arrays.

Names load on first use, so that Blender can import the modules that need no torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "FitWarning": "errors",
    "FittedMesh": "geometry.shape",
    "HyperFlowError": "errors",
    "Mesh": "geometry.shape",
    "generate": "shapes.generation",
    "grow": "shapes.animation",
    "mesh": "meshing.pipeline",
    "models": "checkpoints.catalogue",
    "morph": "shapes.animation",
    "read_scan": "files.reading",
    "remesh": "meshing.resolution",
    "resample": "shapes.derivatives",
    "sample_points": "model.triangulation",
    "shells": "shapes.derivatives",
    "triangulate": "model.triangulation",
    "uv_layout": "appearance.uvs",
    "variations": "shapes.derivatives",
    "write_mesh": "files.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
