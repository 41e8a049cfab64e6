"""The exact solids of a shape's convex parts, with no small steps between them."""

from typing import cast

import manifold3d
import numpy as np
from scipy.spatial import HalfspaceIntersection

from ..geometry.meshes.triangles import Surface
from ..geometry.vectors import length
from ..results.parts import MIRROR, bodies_of
from .assembly import Assembly
from .convex import ConvexField

STEP = 0.02  # a part that passes another's face by less is cut back to it
POKING = 0.15  # likewise, as a share of its depth, if the face is a bevel: eaves overhang walls, but nothing a bevel
PARALLEL = np.cos(np.radians(9))
HAIR = 5e-5  # faces in one plane would be cut to slivers
Planes = np.ndarray
"""(count, 4): unit normals and offsets."""


def convex_solids(assembly: Assembly, radius: float) -> list[Surface]:
    """Each body, with its place in its part's cube and its number after each vertex."""
    parts, present = assembly.field.parts, assembly.present
    box = cast(ConvexField, assembly.field).only(present).polytopes
    axes = radius * (box.turns * box.half_sides[..., None, :])[0].mT.numpy() @ assembly.maps[:, :3, :3]
    centres = np.einsum("pi,pij->pj", box.centres[0].numpy(), assembly.maps[:, :3, :3]) + assembly.maps[:, 3, :3]
    to_cube = np.linalg.inv(axes)
    planes = (
        box.planes[0].mT.numpy()
        @ np.linalg.inv(_scaling(box.centres[0].numpy(), radius) @ assembly.maps).swapaxes(1, 2)[:, None]
    )
    planes /= length(planes[..., :3])[..., None]
    is_centred = [parts[part].is_centred for part in present]
    surfaces = []
    for at, corners in enumerate(_flush(list(planes[:, 0]), centres, is_centred, box.round[0].tolist())):
        solid = manifold3d.Manifold.hull_points(corners)
        if box.hollow[0, at]:
            solid = _hollowed(solid, planes[at, 1], is_centred[at])
        mesh = solid.to_mesh64()
        surfaces.append((np.asarray(mesh.vert_properties), np.asarray(mesh.tri_verts, np.int64)))
    solids = []
    for number, (part, is_twin) in enumerate(bodies_of(parts)):
        if part in present:
            at, side = present.index(part), MIRROR if is_twin else 1
            vertices, faces = surfaces[at]
            rows = np.c_[vertices * side, (vertices - centres[at]) @ to_cube[at] * side, np.full(len(vertices), number)]
            solids.append((rows, faces[:, :: -1 if is_twin else 1]))
    return solids


def _scaling(centres: np.ndarray, radius: float) -> np.ndarray:
    maps = np.tile(np.diag([radius, radius, radius, 1.0]), (len(centres), 1, 1))
    maps[:, 3, :3] = (1 - radius) * centres
    return maps


def _hollowed(solid: manifold3d.Manifold, planes: Planes, is_centred: bool) -> manifold3d.Manifold:
    """A pocket need not hold its part's centre, so it is cut from a large box, by the planes that reach that."""
    pocket = manifold3d.Manifold.cube((9, 9, 9), True)
    for *normal, offset in np.r_[planes, planes * [-1, 1, 1, 1]] if is_centred else planes:
        if pocket.is_empty():
            return solid
        if (np.asarray(pocket.to_mesh64().vert_properties) @ normal).max() + offset > HAIR:
            pocket = pocket.trim_by_plane(-np.array(normal), offset)
    left = solid - pocket
    return solid if left.is_empty() else left


def _flush(planes: list[Planes], centres: np.ndarray, is_centred: list[bool], is_round: list[bool]) -> list[np.ndarray]:
    """Each part's corners, once those of the smaller ones that nearly reach a larger one's face lie in it."""
    corners = [_corners(*each) for each in zip(planes, centres, is_centred, strict=True)]
    settled: list[tuple[Planes, np.ndarray, np.ndarray]] = []
    for part in np.argsort([-np.ptp(each, axis=0).prod() for each in corners]):
        own, points = planes[part], corners[part]
        low, high = points.min(axis=0) - STEP, points.max(axis=0) + STEP
        if not is_round[part] and (
            beside := [faces[((lows < high) & (highs > low)).all(axis=1)] for faces, lows, highs in settled]
        ):
            theirs = np.concatenate(beside)
            heights = points @ theirs[:, :3].T + theirs[:, 3]
            tops, depths = heights.max(axis=0), -(centres[part] @ theirs[:, :3].T + theirs[:, 3])
            steps = np.where(np.abs(theirs[:, :3]).max(axis=1) < PARALLEL, np.maximum(STEP, POKING * depths), STEP)
            theirs = theirs[(tops > -STEP) & (tops < steps) & (np.abs(tops) < depths / 2)]
            # Its own face gives way to a like one. Where that was what closed it, its box is a step wider.
            alike = (own[:, :3] @ theirs[:, :3].T > PARALLEL).any(axis=1)
            own = np.r_[own - np.outer(alike, [0, 0, 0, 2 * STEP]), theirs + np.array([0, 0, 0, HAIR])]
            corners[part] = points = _corners(own, centres[part], is_centred[part])
        on = np.abs(points @ own[:, :3].T + own[:, 3]).T < HAIR / 10
        is_face = on.sum(axis=1) > 2
        spread = np.where(on[is_face, :, None], points, np.nan)
        settled.append((own[is_face], np.nanmin(spread, axis=1), np.nanmax(spread, axis=1)))
    return corners


def _corners(planes: Planes, centre: np.ndarray, is_centred: bool) -> np.ndarray:
    if is_centred:
        planes = np.r_[planes, planes * [-1, 1, 1, 1]]
    return np.asarray(HalfspaceIntersection(planes, centre).intersections)
