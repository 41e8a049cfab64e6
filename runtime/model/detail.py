"""A flow's detail: the last, finest stage, which takes each direction to its own place on a scanned surface."""

import igl
import numpy as np

from ..geometry.meshes.collapsing import Rules
from ..geometry.meshes.decimation import EVEN, decimated
from ..geometry.meshes.parametrisation import SphereMap
from ..geometry.meshes.sphere import cube_sphere
from ..geometry.vectors import unit
from ..results.shape import Detail

SPHERICAL = 0.01  # faces that were too long on the sphere would overrun the shared UVs' margins


def detail_at(detail: Detail, directions: np.ndarray, faces: np.ndarray) -> Detail:
    """On another mesh of the sphere."""
    values = detail.points if detail.colours is None else np.c_[detail.points, detail.colours]
    found = SphereMap(detail.directions, detail.faces).at(directions, values)
    colours = None if detail.colours is None else found[:, 3:].round().astype(np.uint8)
    return Detail(directions, faces, found[:, :3].copy(), colours, detail.webs)


def detail_with(detail: Detail, count: int, quads: bool) -> Detail:
    """With `count` triangles, which go where the shape is, or about as many quads in one grid."""
    if quads:
        return detail_at(detail, *cube_sphere(count))
    if count == len(detail.faces):
        return detail
    rules = Rules(EVEN if count > len(detail.faces) else Rules().evenness, SPHERICAL)
    while len(detail.faces) < count:
        directions, faces = igl.upsample(detail.directions, detail.faces)
        detail = detail_at(detail, unit(directions), faces)
    points, faces, kept = decimated(detail.points, detail.faces, count, rules, detail.directions)
    return Detail(
        detail.directions[kept], faces, points, None if detail.colours is None else detail.colours[kept], detail.webs
    )
