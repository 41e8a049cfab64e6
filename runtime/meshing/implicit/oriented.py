"""Oriented points, cleaned and laid on a grid: what solids and sheets of many points both start from."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.meshes.components import Components
from ...geometry.meshes.triangles import Surface
from ...geometry.placement import Placement
from ...geometry.points.axes import square_axes
from ..analysis.cloud import Cloud
from ..analysis.denoising import denoised
from ..analysis.patches import SURVEYED
from ..analysis.planes import Plane
from ..effort import SLANT, Effort
from .fields import OrientedPoints

# Cells finer than either of these would hold nothing new.
CELL_SPACINGS, CELL_NOISES = 0.7, 6.0
COARSEST_CELL = 0.02  # in cloud radii
CRUMB = 10  # points: a separate piece with fewer is left out


@dataclass(frozen=True)
class Layout:
    points: OrientedPoints
    frame: Placement
    """From the grid to the cloud. If there is a base, it is the grid's plane z = 0."""
    area: float
    finest: float


def finest_cell(cloud: Cloud) -> float:
    """A finer one would hold nothing new."""
    useful = max(CELL_SPACINGS * np.quantile(cloud.patches.spacings, 0.3), CELL_NOISES * cloud.patches.noise)
    return float(min(useful, COARSEST_CELL))


def cell_for(area: float, finest: float, effort: Effort) -> float:
    return float(max(np.sqrt(SLANT * area / effort.cells), finest / effort.fineness))


def oriented_on_grid(
    cloud: Cloud, normals: np.ndarray, clean: np.ndarray, frame: Placement, smoothing: float
) -> Layout:
    points, normals = denoised(cloud.points, normals, cloud.means.counts, cloud.patches, smoothing)
    turn = frame.rotation.astype(np.float32)
    points = (points - frame.offset.astype(np.float32)) @ turn
    return Layout(
        OrientedPoints(points, normals @ turn, np.sqrt(cloud.areas), clean), frame, cloud.area, finest_cell(cloud)
    )


def without_crumbs(surface: Surface, points: OrientedPoints, cell: float, closed: bool) -> Surface:
    """Without the pieces that few points bear out, or the cavities that were not scanned."""
    pieces = Components(*surface)
    if pieces.count <= 1:
        return surface
    sizes = np.bincount(pieces.of_vertices)
    probes = np.flatnonzero(np.arange(len(surface[0])) % (sizes // SURVEYED + 1)[pieces.of_vertices] == 0)
    gaps, nearest = (each[:, 0] for each in points.tree.nearest(surface[0][probes, :3]))
    owners, near = pieces.of_vertices[probes], gaps < points.spacings[nearest] + cell
    pairs = np.unique(nearest[near].astype(np.int64) * pieces.count + owners[near])
    support = np.bincount(pairs % pieces.count, minlength=pieces.count)
    kept = support >= min(CRUMB, support.max())
    if closed:
        scanned = np.bincount(owners, near, pieces.count) > 0.8 * np.bincount(owners, minlength=pieces.count)
        kept &= (pieces.volumes > 0) | (scanned & (support > 10 * CRUMB))
    return pieces.only(kept)


def frame_of(cloud: Cloud, normals: np.ndarray, base: Plane | None) -> Placement:
    """Faces that lie along the grid come out cleanest."""
    if base is None:
        probes = np.random.default_rng(0).choice(cloud.points, 2000).astype(float)
        return Placement(square_axes(probes).T, 1.0, np.zeros(3))
    tilt = Rotation.align_vectors(base.up, [0, 0, 1])[0]
    x, y, _ = tilt.inv().apply(normals[:: len(normals) // 10_000 + 1]).T
    turn = tilt * Rotation.from_euler("z", np.angle(np.sum((x + 1j * y) ** 4)) / 4)
    return Placement(turn.as_matrix(), 1.0, base.up * base.level)
