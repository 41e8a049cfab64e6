"""HyperFlow: closed meshes from point clouds, and new shapes, on numpy arrays.

Names load on first use, so that Blender can import the modules that need no torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "FitWarning": "errors",
    "FittedMesh": "shape",
    "HyperFlowError": "errors",
    "Mesh": "shape",
    "generate": "generation",
    "grow": "animation",
    "mesh": "meshing.pipeline",
    "models": "catalogue",
    "morph": "animation",
    "read_scan": "files.reading",
    "remesh": "meshing.resolution",
    "resample": "derivatives",
    "sample_points": "triangulation",
    "shells": "derivatives",
    "triangulate": "triangulation",
    "uv_layout": "uvs",
    "variations": "derivatives",
    "write_mesh": "files.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
