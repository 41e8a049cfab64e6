"""Giving a finished mesh another number of faces, without fitting again."""

import warnings
from dataclasses import replace

from ...appearance.colouring import colours_at
from ...errors import FitWarning, HyperFlowError
from ...geometry.meshes.decimation import with_face_count
from ...geometry.meshes.triangles import as_triangles, is_closed
from ...geometry.points.kdtree import KDTree
from ...limits import check_faces
from ...results.shape import Mesh
from .report import about_face_count

QUADS_NEED_SPHERE = "Quads need the sphere topology: mesh the cloud with that, or switch quads off."


def remesh(mesh: Mesh, faces: int, quads: bool = False, device: str = "auto") -> Mesh:
    """The same surface with `faces` triangles, or about as many quads. Colours and distances carry over."""
    check_faces(faces)
    if mesh.shape is not None and mesh.is_flowed and is_closed(mesh.faces):
        from ...model.threads import one_thread
        from ...model.triangulation import triangulate

        with one_thread():  # as when it was made: more threads round differently
            result = triangulate(mesh.shape, faces, quads=quads, device=device)
    elif quads:
        raise HyperFlowError(QUADS_NEED_SPHERE)
    else:
        before = mesh.vertices, as_triangles(mesh.faces)
        vertices, triangles = with_face_count(*before, faces)
        result = Mesh(vertices=vertices, faces=triangles, shape=mesh.shape)
        for text in about_face_count(before, (vertices, triangles), faces, is_closed(triangles)):
            warnings.warn(text, FitWarning, stacklevel=2)
    tree = KDTree(mesh.vertices)
    return replace(
        result,
        colours=result.colours
        if mesh.colours is None or result.colours is not None
        else colours_at(result.vertices, tree, mesh.colours),
        distances=None if mesh.distances is None else mesh.distances[tree.nearest(result.vertices)[1][:, 0]],
    )
