"""Cutting a solid back to the one sheet that was scanned."""

import numpy as np

from ...errors import HyperFlowError
from ...geometry.meshes.components import Components, border_edges, with_calm_borders, without_pinches
from ...geometry.meshes.triangles import Surface, area_vectors, face_centres
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import dot, length, unit
from ..analysis.cloud import Cloud
from ..analysis.patches import CHANCE_GAP
from ..analysis.rows import CRUMB

WALL = 2.0  # in local spacings: of a thinner wall, the points cannot show two sides


def trimmed(surface: Surface, cloud: Cloud, outward: np.ndarray) -> Surface:
    pieces = Components(*without_pinches(surface[0], surface[1][trimmed_faces(surface, cloud, outward)]))
    sizes = np.bincount(pieces.of_faces)
    vertices, faces = pieces.only(sizes >= min(CRUMB / 2 * len(surface[1]), sizes.max()))
    return with_calm_borders(vertices, faces, border_edges(faces))


def trimmed_faces(surface: Surface, cloud: Cloud, outward: np.ndarray) -> np.ndarray:
    """A mask that leaves out the faces that are far from the points, or are the unscanned back of a thin wall."""
    vertices, faces = surface
    areas, centres = area_vectors(vertices, faces), face_centres(vertices, faces)
    normals, (gaps, near) = unit(areas), cloud.tree.nearest(centres, 6)
    spacings = np.sqrt(cloud.areas[near].mean(axis=1))
    kept = gaps[:, 0] < CHANCE_GAP * spacings + np.sqrt(length(areas)) + 2 * cloud.patches.noise
    backs = np.flatnonzero(kept & (dot(outward[near], normals[:, None]).max(axis=1) < -0.3))
    if len(backs):
        behind = KDTree(centres).nearest(centres[backs] - normals[backs] * (WALL * spacings[backs, None]))[1][:, 0]
        kept[backs[dot(normals[behind], normals[backs]) < 0]] = False
    if kept.mean() < CRUMB / 2:
        raise HyperFlowError("No part of the mesh lies on the points, so trimming would leave nothing.")
    return kept
