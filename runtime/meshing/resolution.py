"""Giving a finished mesh another number of faces, without fitting again."""

from dataclasses import replace

from pykdtree.kdtree import KDTree

from ..shape import Mesh
from ..triangulation import triangulate


def remesh(mesh: Mesh, faces: int, quads: bool = False, device: str = "auto") -> Mesh:
    """The same surface with about `faces` triangles. Colours and distances carry over."""
    assert mesh.shape is not None
    result = triangulate(mesh.shape, faces, quads=quads, device=device)
    nearest = KDTree(mesh.vertices).query(result.vertices)[1]
    colours, distances = (None if values is None else values[nearest] for values in (mesh.colours, mesh.distances))
    return replace(result, colours=colours, distances=distances)
