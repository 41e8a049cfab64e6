"""The union of closed surfaces."""

from typing import NamedTuple

import manifold3d
import numpy as np

from ...errors import HyperFlowError
from ..vectors import unit
from .components import Components, renumbered
from .triangles import Surface

SPECK = 1e-6  # of the unit ball


class Union(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray
    values: np.ndarray
    """At each corner of each face."""
    loose: np.ndarray
    """The values on the pieces that were left out."""


def united(solids: list[Surface], least_faces: int = 0) -> Union:
    """The outer surface of the largest piece that they form, divided until it has about `least_faces`.

    Each solid is vertices and triangles. Columns of the vertices after the third are the values that carry over.
    """
    union = _divided(_union(solids, has_flats=least_faces > 0), least_faces).to_mesh64()
    rows, corners = np.asarray(union.vert_properties), np.asarray(union.tri_verts, np.int64)
    if not len(corners):
        raise HyperFlowError("The model's parts give no surface: train the model again.")
    shared = np.arange(len(rows))  # a vertex on a seam comes once for each side's values
    shared[union.merge_from_vert] = union.merge_to_vert
    pieces = Components(rows[:, :3], shared[corners])
    kept = pieces.of_faces == pieces.volumes.argmax()
    loose = corners[~kept & (pieces.volumes[pieces.of_faces] > 0), 0]
    corners = corners[kept]
    used, faces = renumbered(shared[corners])
    return Union(_parted(rows[used, :3], faces), faces, rows[corners, 3:], rows[loose, 3:])


def fused(solids: list[Surface]) -> Surface:
    """All the pieces that they form, without the specks of air that get shut in where several meet."""
    union = _union(solids).to_mesh64()
    pieces = Components(np.asarray(union.vert_properties), np.asarray(union.tri_verts, np.int64))
    vertices, faces = pieces.only(np.abs(pieces.volumes) * np.where(pieces.volumes < 0, SPECK**0.5, 1) > SPECK**1.5)
    return _parted(vertices, faces), faces


def _union(solids: list[Surface], has_flats: bool = True) -> manifold3d.Manifold:
    """Numbering the faces spares it the search for those in one plane."""
    meshes = (
        manifold3d.Mesh64(
            np.ascontiguousarray(rows, float),
            np.ascontiguousarray(faces, np.uint64),
            face_id=None if has_flats else np.arange(len(faces), dtype=np.uint64),
        )
        for rows, faces in solids
    )
    return manifold3d.Manifold.batch_boolean(list(map(manifold3d.Manifold, meshes)), manifold3d.OpType.Add)


def _divided(solid: manifold3d.Manifold, faces: int) -> manifold3d.Manifold:
    if not 0 < solid.num_tri() < faces:
        return solid
    # Long thin faces make more than their area would, which a trial measures.
    edge = (2.3 * solid.surface_area() / faces) ** 0.5
    made = solid.refine_to_length(edge).num_tri()
    return solid.refine_to_length(edge * ((made - solid.num_tri()) / (faces - solid.num_tri()) + 0.01) ** 0.6)


def _parted(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Where a part meets its mirror image, vertices can coincide. A program that joins those would make holes."""
    keys = np.rint(vertices / SPECK).astype(np.int64) @ [1 << 42, 1 << 21, 1]
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    for vertex in np.flatnonzero(counts[places] > 1):
        around = vertices[faces[(faces == vertex).any(axis=1)]].mean(axis=(0, 1))
        vertices[vertex] += 4 * SPECK * unit(around - vertices[vertex])
    return vertices
