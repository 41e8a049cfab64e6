"""Measuring a finished mesh against its cloud, and saying so when it deserves doubt."""

from dataclasses import replace

import numpy as np
import trimesh
from pykdtree.kdtree import KDTree

from ..appearance.colouring import colours_at
from ..errors import HyperFlowError
from ..geometry.edges import length
from ..geometry.shape import FittedMesh, Mesh
from ..geometry.triangles import area_vectors, as_triangles
from .cloud import Cloud
from .evidence import fills_a_volume

PROBES = 2000
# These are in the cloud's radii.
POOR_ERROR, FAR_POINT = 0.02, 0.04
MAX_FAR_SHARE, MAX_GUESSED_SHARE = 0.08, 0.3
MAX_HOLES = 30


def reported(mesh: Mesh, cloud: Cloud, model: str, trim: bool) -> FittedMesh:
    """`mesh`, which is in the cloud's unit ball, measured and put in the cloud's own place."""
    tree, triangles, scale = KDTree(cloud.points), as_triangles(mesh.faces), cloud.placement.scale
    errors = _distances_to_mesh(cloud.points[:PROBES], mesh.vertices, triangles)
    distances = tree.query(mesh.vertices)[0]
    guessed = distances > max(2.5 * cloud.spacing, 0.015)
    areas = length(area_vectors(mesh.vertices, triangles))
    guessed_share = float(np.average(guessed[triangles].mean(axis=1), weights=areas))
    assert mesh.shape is not None
    result = FittedMesh(
        vertices=cloud.placement.apply(mesh.vertices),
        faces=mesh.faces,
        shape=replace(mesh.shape, placement=cloud.placement.after(mesh.shape.placement)),
        directions=mesh.directions,
        colours=None if cloud.colours is None else colours_at(mesh.vertices, tree, cloud.points, cloud.colours),
        distances=distances * scale,
        model=model,
        fit_error=float(errors.mean() * scale),
        dropped=cloud.dropped,
        warnings=_warnings(mesh, cloud, errors, 0.0 if trim else guessed_share),
    )
    return _trimmed(result, guessed) if trim else result


def _distances_to_mesh(points: np.ndarray, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    corners, tried = vertices[faces], 4
    nearest = KDTree(corners.mean(axis=1)).query(points, k=tried)[1].ravel()
    repeated = points.repeat(tried, axis=0)
    closest = trimesh.triangles.closest_point(corners[nearest], repeated)
    return np.nanmin(length(closest - repeated).reshape(-1, tried), axis=1)


def _warnings(mesh: Mesh, cloud: Cloud, errors: np.ndarray, guessed_share: float) -> tuple[str, ...]:
    found = []
    far_share = np.mean(errors > FAR_POINT)
    if far_share > MAX_FAR_SHARE or errors.mean() > POOR_ERROR:
        found.append(f"The fit is poor: {far_share:.0%} of the points are far from the mesh.")
    if (holes := (len(as_triangles(mesh.faces)) // 2 - len(mesh.vertices)) // 2 + 1) > MAX_HOLES:
        found.append(f"The fit is doubtful: the mesh has about {holes} holes, so the points may not lie on a surface.")
    elif fills_a_volume(cloud.points):
        found.append("The fit is doubtful: the points fill a volume instead of lying on a surface.")
    if guessed_share > MAX_GUESSED_SHARE:
        found.append(f"{guessed_share:.0%} of the mesh is a guess, with no points near it.")
    if cloud.stray_share > MAX_FAR_SHARE:
        found.append(f"{cloud.stray_share:.0%} of the points were taken for strays and left out.")
    if cloud.dropped:
        found.append(f"At least {cloud.dropped:,} points were repeated or not finite, and were dropped.")
    return tuple(found)


def _trimmed(mesh: FittedMesh, guessed: np.ndarray) -> FittedMesh:
    faces = mesh.faces[~guessed[mesh.faces].any(axis=1)]
    if not len(faces):
        raise HyperFlowError("No part of the mesh lies on the points, so trimming would leave nothing.")
    kept, renumbered = np.unique(faces, return_inverse=True)
    per_vertex = {name: getattr(mesh, name) for name in ("vertices", "directions", "colours", "distances")}
    cut = {name: values[kept] for name, values in per_vertex.items() if values is not None}
    return replace(mesh, faces=renumbered.reshape(faces.shape), **cut)
