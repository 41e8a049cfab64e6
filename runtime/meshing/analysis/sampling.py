"""Taking a mesh for a cloud: its vertices if they describe it, and otherwise points spread over its faces."""

import numpy as np

from ...files.scan import Scan
from ...geometry.meshes.triangles import area_vectors, sample_by_area
from ...geometry.vectors import length, unit
from .rows import PROBES

LONGEST_EDGE = 0.015  # of the mesh's size: with longer ones, the vertices leave gaps


def as_cloud(scan: Scan, always: bool = False, count: int = PROBES) -> Scan:
    """Faces that leave most of the vertices unused do not describe the cloud, and are passed over."""
    if scan.faces is None or not np.isfinite(scan.points).all() or 2 * len(np.unique(scan.faces)) < len(scan.points):
        return scan
    vertices = scan.points.astype(float)
    areas, corners = area_vectors(vertices, scan.faces), vertices[scan.faces]
    longest = length(corners - np.roll(corners, 1, axis=1)).max(axis=1)
    if not areas.any() or not (
        always or np.average(longest, weights=length(areas)) > LONGEST_EDGE * np.ptp(vertices, axis=0).max()
    ):
        return scan
    count = count if always else max(count, len(vertices))  # a heavy mesh keeps its detail
    # Colours ride along as three more coordinates.
    values = vertices if scan.colours is None else np.c_[vertices, scan.colours]
    samples, faces = sample_by_area(values, scan.faces, count, np.random.default_rng(0))
    return Scan(
        samples[:, :3], unit(areas)[faces], None if scan.colours is None else samples[:, 3:].round().astype(np.uint8)
    )
