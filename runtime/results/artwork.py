"""An artist's mesh, with its polygons, UVs and materials, and new ones that are put together from several."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..geometry.meshes.polygons import polygon_normals, triangulated
from ..geometry.placement import Placement
from ..geometry.vectors import sums_by, unit
from .shape import Mesh


@dataclass(frozen=True, eq=False)
class Picture:
    suffix: str
    content: bytes
    sampler: dict[str, Any] = field(default_factory=dict)
    """As in glTF."""


@dataclass(frozen=True, eq=False)
class Material:
    """As its file described it."""

    name: str
    mtl: tuple[tuple[str, Picture | None], ...] = ()
    """Statements. Of a map, the picture stands in for its file's name."""
    gltf: dict[str, Any] | None = None
    """With a picture as each texture's `index`."""


@dataclass(frozen=True)
class Polygons:
    corners: np.ndarray
    """(k,): the vertex at each corner of one polygon after another."""
    sizes: np.ndarray
    """(p,): how many corners each has."""
    material_of: np.ndarray
    """(p,) indices into `materials`."""
    materials: tuple[Material | None, ...] = (None,)
    uvs: np.ndarray | None = None
    """(k, 2)."""
    normals: np.ndarray | None = None
    """(k, 3), which hold its sharp edges. Zero where a polygon is shaded flat."""


@dataclass(frozen=True, kw_only=True)
class Artwork(Mesh):
    """Its `faces` are the triangles of its polygons."""

    polygons: Polygons

    @classmethod
    def of(cls, vertices: np.ndarray, polygons: Polygons, colours: np.ndarray | None) -> "Artwork":
        corners = triangulated(vertices[polygons.corners], polygons.sizes)[0]
        uvs = None if polygons.uvs is None else polygons.uvs[corners]
        return cls(vertices=vertices, faces=polygons.corners[corners], polygons=polygons, colours=colours, uvs=uvs)

    def moved(self, move: Placement) -> Self:
        normals = None if self.polygons.normals is None else self.polygons.normals @ move.rotation.T
        return replace(super().moved(move), polygons=replace(self.polygons, normals=normals))


@dataclass(frozen=True)
class Excerpt:
    """Some whole pieces of one of the user's meshes, in their new places."""

    source: int
    kept: np.ndarray
    """(n,): which of that mesh's vertices."""
    vertices: np.ndarray
    """(n, 3): where each now is."""
    turn: np.ndarray
    """(3, 3): what they were turned by, apart from being stretched."""


def polygons_of(mesh: Mesh) -> Polygons:
    if isinstance(mesh, Artwork):
        return mesh.polygons
    count, size = mesh.faces.shape
    uvs = None if mesh.uvs is None else mesh.uvs.reshape(-1, 2)
    return Polygons(mesh.faces.ravel(), np.full(count, size), np.zeros(count, int), uvs=uvs)


def put_together(sources: Sequence[Mesh], excerpts: Sequence[Excerpt]) -> Artwork:
    starts = np.cumsum([0, *(len(each.vertices) for each in excerpts)])
    taken = [_taken(sources[each.source], each) for each in excerpts]
    firsts = np.cumsum([0, *(len(each.materials) for each in taken)])
    counts = [len(each.corners) for each in taken]
    polygons = Polygons(
        np.concatenate([each.corners + start for each, start in zip(taken, starts, strict=False)]),
        np.concatenate([each.sizes for each in taken]),
        np.concatenate([each.material_of + first for each, first in zip(taken, firsts, strict=False)]),
        tuple(material for each in taken for material in each.materials),
        _joined([each.uvs for each in taken], counts, 0),
        _joined([each.normals for each in taken], counts, 0),
    )
    colours = [None if (own := sources[each.source].colours) is None else own[each.kept] for each in excerpts]
    return Artwork.of(
        np.concatenate([each.vertices for each in excerpts]), polygons, _joined(colours, np.diff(starts).tolist(), 255)
    )


def _joined(arrays: list[np.ndarray | None], counts: list[int], otherwise: int) -> np.ndarray | None:
    if (known := next((each for each in arrays if each is not None), None)) is None:
        return None
    blanks = (np.full((count, known.shape[1]), otherwise, known.dtype) for count in counts)
    return np.concatenate([blank if each is None else each for each, blank in zip(arrays, blanks, strict=True)])


def _taken(source: Mesh, excerpt: Excerpt) -> Polygons:
    whole, numbers = polygons_of(source), np.full(len(source.vertices), -1)
    numbers[excerpt.kept] = np.arange(len(excerpt.kept))
    at_corners = numbers[whole.corners] >= 0
    chosen = at_corners[np.cumsum(whole.sizes) - 1]
    corners, sizes = numbers[whole.corners[at_corners]], whole.sizes[chosen]
    uvs, normals = (None if each is None else each[at_corners] for each in (whole.uvs, whole.normals))
    if normals is not None:
        before = source.vertices[excerpt.kept] @ excerpt.turn.T
        normals = _carried_normals(normals @ excerpt.turn.T, before[corners], excerpt.vertices[corners], sizes)
    return Polygons(corners, sizes, whole.material_of[chosen], whole.materials, uvs, normals)


def _carried_normals(normals: np.ndarray, before: np.ndarray, after: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Corners that shared a normal still do, and it turns as their polygons did."""
    fans = np.unique(np.c_[before, normals.round(3)] + 0.0, axis=0, return_inverse=True)[1].ravel()
    turned = np.repeat(polygon_normals(after, sizes) - polygon_normals(before, sizes), sizes, axis=0)
    return unit(normals + (sums_by(fans, turned) / np.bincount(fans)[:, None])[fans]) * normals.any(axis=1)[:, None]
