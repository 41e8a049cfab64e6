"""Making results of surfaces: colours, distances and a report, in the user's own place and units."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ...appearance.colouring import colours_at
from ...geometry.compiled.loops import together
from ...geometry.meshes.components import Components, joined
from ...geometry.meshes.triangles import Surface, area_vectors, as_triangles
from ...geometry.points.kdtree import KDTree
from ...geometry.vectors import unit
from ...results.shape import FittedMesh, Mesh
from ..analysis.cloud import Cloud
from ..analysis.planes import Plane
from ..analysis.rows import Rows
from ..plan import BLOCK, Plan
from . import report


@dataclass(frozen=True)
class Evidence:
    """What results are measured against. The first cloud's unit ball is the frame of all the work."""

    rows: Rows
    clouds: list[Cloud]
    dropped: int
    notes: list[str] = field(default_factory=list)
    ups: list[np.ndarray] = field(default_factory=list)

    def in_frame(self, cloud: Cloud, points: np.ndarray) -> np.ndarray:
        return points if cloud is self.clouds[0] else self.clouds[0].placement.undo(cloud.placement.apply(points))

    def gathered(self, values: Callable[[Cloud], np.ndarray | None]) -> np.ndarray:
        return np.concatenate([values(cloud) for cloud in self.clouds])  # type: ignore[misc]

    def colours_at(self, places: np.ndarray) -> np.ndarray | None:
        if self.rows.colours is None:
            return None
        return colours_at(places, self.tree, self.gathered(lambda each: each.finest.colours))

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.gathered(lambda each: self.in_frame(each, each.finest.points)))


def finished(
    meshes: list[Mesh], full: list[Surface], evidence: Evidence, plan: Plan, closed: bool, base: Plane | None
) -> list[FittedMesh]:
    """Each has the warnings of the whole. `full` are their surfaces before they were brought to a face count."""
    cloud, placement, rows = evidence.clouds[0], evidence.clouds[0].placement, evidence.rows
    surfaces = [(mesh.vertices, as_triangles(mesh.faces)) for mesh in meshes]
    whole, probes = joined(surfaces), placement.undo(rows.probes(report.PROBES))
    count = int(np.count_nonzero(rows.used))
    misses, gaps = together(
        lambda: report.misses_of(whole, probes), lambda: [evidence.tree.distances(each.vertices) for each in meshes]
    )
    spacings = evidence.gathered(
        lambda each: np.full(
            len(each.finest.table), each.spacing_by_area * each.placement.scale / placement.scale, "f4"
        )
    )
    guesses = [report.guess_of(surface, evidence.tree, cloud, base, spacings) for surface in surfaces]
    warnings = report.about_the_points(misses, cloud, closed, count) + report.about_guesses(guesses)
    if plan.method == BLOCK:  # its sides and bottom were asked for, and so was burying what lay under roofs and trees
        top = whole[0], whole[1][unit(area_vectors(*whole)) @ evidence.ups[-1] > 1e-3]
        warnings = report.about_guesses([report.guess_of(top, evidence.tree, cloud, None, spacings)])
    elif warnings and sum(len(faces) for _, faces in full) > len(whole[1]):  # the cause may be too few faces
        warnings = report.about_the_points(report.misses_of(joined(full), probes), cloud, closed, count)
        warnings += report.about_guesses([report.guess_of(joined(full), evidence.tree, cloud, base, spacings)])
    warnings += dict.fromkeys(evidence.notes)

    def result(mesh: Mesh, surface: Surface, guess: report.Guess, distances: np.ndarray) -> FittedMesh:
        assert mesh.shape is not None
        return FittedMesh(
            vertices=placement.apply(mesh.vertices),
            faces=mesh.faces,
            shape=mesh.shape.moved(placement),
            directions=mesh.directions,
            parts=mesh.parts,
            colours=evidence.colours_at(mesh.vertices),
            distances=distances.astype(float) * placement.scale,
            model=Path(mesh.shape.model).stem,
            surface="solid" if closed else "open",
            method=plan.method,
            reason=plan.reason,
            ups=np.array([base.up] if base else evidence.ups).reshape(-1, 3),
            guessed=guess.share,
            pieces=Components(*surface).count,
            webs=mesh.shape.detail.webs if mesh.shape.detail else 0,
            fit_error=float(misses.distances.mean() * placement.scale),
            dropped=evidence.dropped,
            warnings=tuple(warnings),
        )

    return list(map(result, meshes, surfaces, guesses, gaps))
