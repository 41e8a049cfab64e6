"""Simplifying the pieces of a mesh that was made on one lattice, and joining them without a seam."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .collapsing import Collapsing, Rules
from .components import joined, renumbered, without_pinches
from .holes import patched
from .triangles import Surface

TOLERANCE = 0.03  # what a collapse may cost: an area in square cells, times its square move
SHADES = 50.0  # a change of colour by so many of 255 costs as much as a move of a cell


@dataclass(frozen=True)
class Piece:
    vertices: np.ndarray
    faces: np.ndarray
    cells: np.ndarray
    """Each vertex's, on the lattice."""
    colours: np.ndarray | None
    """Faces stay small where these change, or they would be lost."""
    seam: np.ndarray
    """A mask of the vertices that another piece may have too."""

    def with_gaps(self, gaps: np.ndarray) -> "Piece":
        """The distance from the points, in spacings, counts as a colour, so a patch keeps vertices to show it."""
        shades = SHADES * np.log(gaps.clip(3))[:, None] * [1, 0, 0]
        return replace(self, colours=shades if self.colours is None else self.colours + shades)

    def within(self, box: np.ndarray) -> "Piece":
        """The faces whose least corner is in a (2, 3) box of cells. Both halves of a quad have the same."""
        least = np.minimum.reduce([self.cells[corner] for corner in self.faces.T])
        used, faces = renumbered(self.faces[((least >= box[0]) & (least < box[1])).all(axis=1)])
        seam = ((self.cells[used] <= box[0]) | (self.cells[used] >= box[1])).any(axis=1)
        return Piece(
            self.vertices[used], faces, self.cells[used], None if self.colours is None else self.colours[used], seam
        )


def simplified(piece: Piece, cell: float, widest_hole: float, upwards: bool = False) -> Piece:
    """With its small holes patched, and only the faces that its shape and colours need. Its seam stays as it is."""
    vertices, faces = patched(piece.vertices, piece.faces, widest_hole, piece.seam)
    rows = np.arange(len(vertices))
    rows[faces[len(piece.faces) :, 2]] = faces[len(piece.faces) :, 0]  # the middle of a patch is like its rim
    values = None if piece.colours is None else piece.colours[rows] / SHADES
    used, vertices, faces = _collapsed(vertices / cell, faces, values, piece.seam[rows], upwards)
    return Piece(vertices * cell, faces, piece.cells[rows[used]], None, piece.seam[rows[used]])


def stitched(pieces: Iterable[Piece], cell: float, widest_hole: float, upwards: bool = False) -> Surface:
    kept = [Piece(each.vertices, each.faces.astype("i4"), each.cells[each.seam], None, each.seam) for each in pieces]
    vertices, faces = joined([(each.vertices, each.faces) for each in kept])
    if len(kept) == 1:
        return vertices, faces
    seam = np.flatnonzero(np.concatenate([each.seam for each in kept]))
    cells = np.concatenate([each.cells for each in kept])
    del kept
    _, first, same = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    numbers, beside = np.arange(len(vertices)), np.isin(faces, seam, kind="table").any(axis=1)
    numbers[seam] = seam[first[same.ravel()]]
    faces = numbers[faces]
    # Now and then two tiles part touching sheets differently. Those faces go, and the hole is patched.
    runs = faces[beside] << 32 | np.roll(faces[beside], -1, axis=1)
    distinct, counts = np.unique(runs, return_counts=True)
    faces = np.delete(faces, np.flatnonzero(beside)[np.isin(runs, distinct[counts > 1]).any(axis=1)], axis=0)
    vertices, faces = without_pinches(np.c_[vertices, np.isin(np.arange(len(vertices)), seam)], faces)
    count, fixed = len(vertices), vertices[:, 3] == 0
    vertices, faces = patched(vertices[:, :3], faces, widest_hole, None)
    fixed = np.r_[fixed, np.zeros(len(vertices) - count, bool)]
    # Only the strip along the seams is still to be simplified.
    beside = ~fixed[faces].all(axis=1)
    strip, local = renumbered(faces[beside])
    used, places, local = _collapsed(vertices[strip] / cell, local, None, fixed[strip], upwards)
    vertices[strip[used]] = places * cell
    used, faces = renumbered(np.concatenate([faces[~beside], strip[used][local]]))
    return vertices[used], faces


def _collapsed(
    vertices: np.ndarray, faces: np.ndarray, values: np.ndarray | None, fixed: np.ndarray, upwards: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In cells. Gives the old numbers of the vertices that are left, their places, and the faces."""
    mesh = Collapsing(vertices, faces, Rules(1e-8, upwards=upwards), values, fixed)
    while len(mesh.sweep(0, TOLERANCE)) > len(mesh.faces) / 40:
        pass
    used, faces = renumbered(mesh.faces)
    return used, mesh.vertices[used], faces
