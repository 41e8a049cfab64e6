"""Meshes for shapes of several parts: a grid of quads on each part's sphere, which its flow carries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.meshes.components import joined
from ..geometry.meshes.sphere import box_lattice, turned_sphere
from ..geometry.meshes.triangles import Surface, as_triangles
from ..geometry.meshes.uniting import united
from ..geometry.vectors import length, unit
from ..results.parts import MIRROR, TURNED, PartMap, are_convex, bodies_of, body_names
from ..results.shape import Mesh
from .assembly import DIRECTIONS, Assembly
from .faceting import convex_solids

EVENNESS = 0.7  # 1 spaces a box's grid evenly, and 0 crowds it at the edges
PROFILE_POINTS, TURN_WEIGHT = 1500, 0.15  # a radian of a profile's turning takes as many rings as this length
SEAM_FACES = 13
JOININGS = 4
Grid = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class _Body:
    number: int
    part: int
    is_twin: bool
    directions: np.ndarray
    faces: np.ndarray


class Tessellation:
    """One mesh of about `faces` faces that suits all the assemblies. It has each part that any of them has."""

    def __init__(self, assemblies: Sequence[Assembly], faces: float, quads: bool) -> None:
        parts = assemblies[0].field.parts
        used = np.unique(np.concatenate([each.present for each in assemblies]))
        count = faces if quads else faces / 2
        grids = [_turned_grid(assemblies, count)] if parts[0].form == TURNED else _box_grids(assemblies, used, count)
        self._names = body_names(parts)
        self._bodies = []
        for number, (part, is_twin) in enumerate(bodies_of(parts)):
            if part in used:
                directions, polygons = grids[list(used).index(part)]
                polygons = polygons if quads else as_triangles(polygons)
                self._bodies.append(_Body(number, part, is_twin, directions, polygons[:, :: -1 if is_twin else 1]))

    def pieces(self, assembly: Assembly, radius: float = 1.0, stages: int | None = None) -> list[np.ndarray]:
        """Each body's vertices."""
        placed: list[np.ndarray] = []
        for body in self._bodies:
            placed.append(
                placed[-1] * MIRROR if body.is_twin else assembly.carry(body.part, body.directions, radius, stages)
            )
        return placed

    def spheres(self) -> list[np.ndarray]:
        """Where each body's vertices start. A twin starts from the mirror image, or its texture would be reversed."""
        return [body.directions * (MIRROR if body.is_twin else 1) for body in self._bodies]

    def overlapping(self, pieces: list[np.ndarray]) -> Mesh:
        """Each body whole."""
        vertices, faces = joined([(piece, body.faces) for piece, body in zip(pieces, self._bodies, strict=True)])
        numbers = np.concatenate([np.full(len(body.faces), body.number) for body in self._bodies])
        directions = np.concatenate(self.spheres())[faces]
        return Mesh(vertices=vertices, faces=faces, parts=PartMap(self._names, numbers, directions))

    def solids(self, assembly: Assembly, radius: float) -> list[Surface]:
        """Each body, with its directions and its number after each vertex."""
        return [
            (np.c_[piece, sphere, np.full(len(piece), body.number)], body.faces)
            for body, piece, sphere in zip(self._bodies, self.pieces(assembly, radius), self.spheres(), strict=True)
        ]


def joined_parts(assembly: Assembly, faces: int, radius: float) -> Mesh:
    """One closed surface of about `faces` triangles. Where parts meet, faces are hidden and others are cut."""
    if are_convex(assembly.field.parts):
        return _united(assembly, lambda: convex_solids(assembly, radius), faces)
    seams = SEAM_FACES * np.sqrt(faces * (len(assembly.present) - 1))
    tessellation = Tessellation([assembly], max(faces - seams, 1) / max(_shown_share(assembly), 0.4), False)
    if len(bodies_of(assembly.field.parts)) == 1:
        return tessellation.overlapping(tessellation.pieces(assembly, radius))
    return _united(assembly, lambda: tessellation.solids(assembly, radius))


def _shown_share(assembly: Assembly) -> float:
    """Of its grids' quads: those that lie in no other part."""
    sides, copies = _grid_sides([assembly], np.array(assembly.present))
    quads = (copies * sides.prod(axis=1))[:, None] / sides[:, np.abs(DIRECTIONS).argmax(axis=1)]
    return 1 - float(np.average(assembly.buried, weights=quads))


def _united(assembly: Assembly, solids: Callable[[], list[Surface]], least_faces: int = 0) -> Mesh:
    bodies = bodies_of(assembly.field.parts)
    for _ in range(JOININGS):
        union = united(solids(), least_faces)
        loose = {bodies[int(number)][0] for number in np.unique(union.loose[:, 3].round())}
        if len(loose) in (0, len(assembly.present)):
            break
        assembly.rejoin(np.array(list(loose)))
    numbers = union.values[:, 0, 3].round().astype(np.int64)
    parts = PartMap(body_names(assembly.field.parts), numbers, unit(union.values[..., :3]))
    return Mesh(vertices=union.vertices, faces=union.faces, parts=parts)


def _grid_sides(assemblies: Sequence[Assembly], used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Divisions go by the root of a side's length, so that thin parts stay round and large ones can bend."""
    fields = [each.field for each in assemblies]
    sides = np.sqrt(np.mean([field.half_sides[0, used].tolist() for field in fields], axis=0) + 0.01)
    return sides, np.array([1 + fields[0].parts[part].is_pair for part in used])


def _box_grids(assemblies: Sequence[Assembly], used: np.ndarray, count: float) -> list[Grid]:
    fields, (sides, copies) = [each.field for each in assemblies], _grid_sides(assemblies, used)
    scales = np.sqrt(count / _quad_count(sides, copies)) * np.linspace(0.7, 1.2, 41)
    # Even, so that the mirror's plane is a line of the grid.
    tried = 2 * np.rint(scales[:, None, None] * sides / 2).clip(1).astype(int)
    lattices = [box_lattice(tuple(each)) for each in tried[np.abs(_quad_count(tried, copies) - count).argmin()]]
    if are_convex(fields[0].parts):
        return [(unit(even), quads) for even, quads in lattices]
    squareness = np.mean([field.squareness[0, used].tolist() for field in fields], axis=0)
    return [
        (unit(even + EVENNESS * (np.arctanh(even * np.tanh(k)) / k - even)), quads)
        for (even, quads), k in zip(lattices, squareness, strict=True)
    ]


def _quad_count(divisions: np.ndarray, copies: np.ndarray) -> np.ndarray:
    return 2 * (divisions * np.roll(divisions, 1, axis=-1)).sum(axis=-1) @ copies


def _turned_grid(assemblies: Sequence[Assembly], count: float) -> Grid:
    segments = 4 * max(2, round(np.sqrt(count / 2.5) / 4))
    angles = np.linspace(0, np.pi, PROFILE_POINTS)
    for _ in range(2):  # the flow may stretch a short arc a hundredfold, which one pass would follow too coarsely
        meridian, effort = np.stack([np.sin(angles), 0 * angles, np.cos(angles)], axis=1), np.zeros(len(angles) - 1)
        for each in assemblies:
            steps = np.diff(each.carry(0, meridian), axis=0)
            turns = np.abs(np.diff(np.unwrap(np.arctan2(steps[:, 2], steps[:, 0]))))
            effort += length(steps) + TURN_WEIGHT * np.convolve(turns, [0.5, 0.5])
        spent = np.r_[0, np.cumsum(effort)]
        angles = np.interp(np.linspace(0, spent[-1], PROFILE_POINTS), spent, angles)
    rings = np.linspace(0, PROFILE_POINTS - 1, max(round(count / segments), 4) + 2)[1:-1]
    return turned_sphere(np.interp(rings, np.arange(PROFILE_POINTS), angles), segments)
