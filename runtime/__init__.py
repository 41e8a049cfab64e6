"""HyperFlow: meshes from point clouds, and new shapes, on numpy arrays.

Names load on first use, so that Blender can import the modules that need no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .alignment.aligning import Alignment as Alignment
    from .alignment.aligning import align as align
    from .alignment.comparing import Comparison as Comparison
    from .alignment.comparing import compare as compare
    from .alignment.merging import merge as merge
    from .appearance.uvs import uv_layout as uv_layout
    from .checkpoints.card import Card as Card
    from .checkpoints.catalogue import models as models
    from .errors import FitWarning as FitWarning
    from .errors import HyperFlowError as HyperFlowError
    from .errors import TermsWarning as TermsWarning
    from .files.artwork import read_artwork as read_artwork
    from .files.reading import read_scan as read_scan
    from .files.scan import Scan as Scan
    from .files.writing import write_mesh as write_mesh
    from .files.writing import write_scan as write_scan
    from .meshing.finish.assets import game_asset as game_asset
    from .meshing.finish.resolution import remesh as remesh
    from .meshing.pipeline import mesh as mesh
    from .model.triangulation import sample_points as sample_points
    from .model.triangulation import triangulate as triangulate
    from .results.artwork import Artwork as Artwork
    from .results.shape import FittedMesh as FittedMesh
    from .results.shape import Mesh as Mesh
    from .results.shape import Shape as Shape
    from .shapes.animation import Animation as Animation
    from .shapes.animation import grow as grow
    from .shapes.animation import morph as morph
    from .shapes.derivatives import resample as resample
    from .shapes.derivatives import shells as shells
    from .shapes.derivatives import variations as variations
    from .shapes.generation import generate as generate

_HOMES = {
    "Alignment": "alignment.aligning",
    "Animation": "shapes.animation",
    "Artwork": "results.artwork",
    "Card": "checkpoints.card",
    "Comparison": "alignment.comparing",
    "FitWarning": "errors",
    "FittedMesh": "results.shape",
    "HyperFlowError": "errors",
    "Mesh": "results.shape",
    "Scan": "files.scan",
    "Shape": "results.shape",
    "TermsWarning": "errors",
    "align": "alignment.aligning",
    "compare": "alignment.comparing",
    "game_asset": "meshing.finish.assets",
    "generate": "shapes.generation",
    "grow": "shapes.animation",
    "merge": "alignment.merging",
    "mesh": "meshing.pipeline",
    "models": "checkpoints.catalogue",
    "morph": "shapes.animation",
    "read_artwork": "files.artwork",
    "read_scan": "files.reading",
    "remesh": "meshing.finish.resolution",
    "resample": "shapes.derivatives",
    "sample_points": "model.triangulation",
    "shells": "shapes.derivatives",
    "triangulate": "model.triangulation",
    "uv_layout": "appearance.uvs",
    "variations": "shapes.derivatives",
    "write_mesh": "files.writing",
    "write_scan": "files.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
