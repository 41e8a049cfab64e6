"""Wrapping a solid in one closed skin with no handles, which has all its detail."""

import igl
import numpy as np

from ...geometry.compiled.loops import compiled, in_parallel
from ...geometry.compiled.tuples import inner, minus, row
from ...geometry.meshes.collapsing import Rules
from ...geometry.meshes.components import Components
from ...geometry.meshes.decimation import EVEN, decimated
from ...geometry.meshes.intersections import untangled
from ...geometry.meshes.parametrisation import on_the_sphere
from ...geometry.meshes.skin import Skin
from ...geometry.meshes.triangles import Surface, area_vectors, face_centres
from ...geometry.meshes.webbing import MOST_ALONG, webbed
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import length, unit
from ...results.shape import Detail
from ..effort import Effort

COARSEST, MOST_NODES = 80_000, 4_000_000  # the faces that are laid on the sphere, and the nodes of the box


def wrapped(solid: Surface, effort: Effort) -> Detail:
    """Its directions are in no particular turn."""
    pieces = Components(*solid)
    vertices, faces = pieces.only(pieces.volumes > pieces.volumes.max() / 100)  # crumbs would hang on threads
    areas = area_vectors(vertices, faces)
    count = min(effort.cells // 4, len(faces), COARSEST)
    cell = max(np.sqrt(2 * length(areas).sum() / count), np.cbrt(np.ptp(vertices, axis=0).prod() / MOST_NODES))
    cell = max(cell, np.ptp(vertices, axis=0).max() / MOST_ALONG)
    target = KDTree(face_centres(vertices, faces).astype("f4")), unit(areas).astype("f4")

    refuge, triangles, _ = decimated(*webbed((vertices, faces), cell), count, Rules(EVEN))
    skin = _drawn(Skin(refuge, triangles), *target, effort.rounds + 2)
    refuge = untangled(skin.vertices.astype(float), triangles, refuge)
    points, directions = refuge, on_the_sphere(refuge, triangles)
    while len(triangles) < min(len(faces), effort.cells) / 2:
        both, triangles = map(np.ascontiguousarray, igl.upsample(np.c_[points, directions], triangles))
        refuge, directions = both[:, :3].copy(), unit(both[:, 3:])
        points = untangled(_drawn(Skin(refuge, triangles), *target, 3).vertices.astype(float), triangles, refuge)
    handles = Components(vertices, faces).count - (len(vertices) - len(faces) // 2) // 2
    return Detail(directions, triangles, points, webs=handles)


def _drawn(skin: Skin, centres: KDTree, normals: np.ndarray, rounds: int) -> Skin:
    """Onto the faces that look the same way. Where there are none it is a web, and pulls itself flat."""
    reach = skin.edge + float(np.median(centres.nearest(centres.points[::100], 2)[0][:, 1]))
    for _ in range(rounds):
        steps, near = skin.bends.copy(), centres.nearest(skin.vertices, 4, slack=0.2)[1]
        in_parallel(_step, len(steps), skin.vertices, skin.normals, near, centres.points, normals, reach, steps)
        skin.move(steps)
    return skin


@compiled
def _step(
    start: int, stop: int, vertices: np.ndarray, facings: np.ndarray, near: np.ndarray, centres: np.ndarray,
    normals: np.ndarray, reach: float, steps: np.ndarray,
) -> None:  # fmt: skip
    """Each of `steps` comes in as the way to the middle of the vertex's neighbours."""
    for index in range(start, stop):
        rise, total = 0.0, 1e-3
        for other in near[index]:
            offset, cosine = (
                minus(row(centres, other), row(vertices, index)),
                inner(row(normals, other), row(facings, index)),
            )
            height = inner(offset, row(normals, other))
            # Only a face that lies straight before or behind counts, or a web would be drawn up onto its handle.
            beside = (inner(offset, offset) - 0.75 * height * height) / reach**2
            weight = max(cosine - 0.5, 0.0) * max(1 - beside, 0.0) ** 2
            rise, total = rise + weight * height * cosine, total + weight * cosine * cosine
        steps[index] = (rise + 1e-3 * steps[index]) / total
