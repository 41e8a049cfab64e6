"""What the engine gives back: meshes, and the shapes that they were made from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..geometry.meshes.shading import CREASE, FACET, SMOOTH
from ..geometry.placement import Placement
from .parts import Part, PartMap, are_convex


@dataclass(frozen=True)
class Detail:
    """A scanned surface as a mesh on the sphere, one to one."""

    directions: np.ndarray
    faces: np.ndarray
    points: np.ndarray
    """In its shape's unit ball."""
    colours: np.ndarray | None = None
    webs: int = 0
    """How many of the scan's handles are spanned by a web."""


@dataclass(frozen=True)
class Shape:
    """A flow, or one for each part, in its place. With its own weights, it needs no model to give its surface."""

    model: str
    """A bundled model's name, or a checkpoint's path."""
    fingerprint: str
    """Of the model's weights: `latent` means something only to a model that has the same."""
    latent: np.ndarray
    weights: np.ndarray
    """A row for each stage, or for each part. After a fit they differ from what the latent decodes to."""
    frames: np.ndarray
    field_width: int
    placement: Placement
    parts: tuple[Part, ...] = ()
    detail: Detail | None = None
    """If it was carried onto a scan. Its meshes then follow this, and not the flow alone."""

    def moved(self, move: Placement) -> "Shape":
        return replace(self, placement=move.after(self.placement))


class DeferredShape(Shape):
    """A shape that is fitted when anything but its model's name is first read."""

    def __init__(self, model: str, fit: Callable[[], Shape]) -> None:
        vars(self).update(model=model, fit=fit)

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dataclass_fields__:
            raise AttributeError(name)
        vars(self).update(vars(self.fit()))
        return vars(self)[name]

    def __repr__(self) -> str:
        return f"DeferredShape(model={self.model!r})"

    @property
    def is_fitted(self) -> bool:
        return "latent" in vars(self)

    def moved(self, move: Placement) -> Shape:
        if self.is_fitted:
            return Shape(**{name: getattr(self, name) for name in self.__dataclass_fields__}).moved(move)
        return DeferredShape(self.model, partial(_moved, self.fit, move))


def _moved(fit: Callable[[], Shape], move: Placement) -> Shape:
    return fit().moved(move)


@dataclass(frozen=True, kw_only=True)
class Mesh:
    vertices: np.ndarray
    """(n, 3) float64."""
    faces: np.ndarray
    """(m, 3) indices, or (m, 4) for quads, counter-clockwise seen from outside."""
    shape: Shape | None = None
    directions: np.ndarray | None = None
    """(n, 3): where on the unit sphere each vertex started, if the mesh is the image of `shape`'s flow."""
    parts: PartMap | None = None
    """In place of `directions`, if the mesh is the image of several parts."""
    colours: np.ndarray | None = None
    """(n, 3) uint8, sRGB."""
    distances: np.ndarray | None = None
    """(n,): from each vertex to the cloud that it was fitted to."""
    uvs: np.ndarray | None = None
    """(m, corners, 2), if it has textures."""
    texture: np.ndarray | None = None
    """(size, size, 3) uint8, sRGB, with the bottom row first."""
    normal_map: np.ndarray | None = None
    """Likewise, in tangent space."""
    displacement: np.ndarray | None = None
    """(size, size) float32: how far out along the normal the detail lies, in the mesh's units."""

    def moved(self, move: Placement) -> Self:
        shape, distances = (
            self.shape and self.shape.moved(move),
            None if self.distances is None else self.distances * move.scale,
        )
        displacement = None if self.displacement is None else self.displacement * np.float32(move.scale)
        return replace(
            self, vertices=move.apply(self.vertices), shape=shape, distances=distances, displacement=displacement
        )

    @property
    def is_flowed(self) -> bool:
        """Whether it is the image of spheres, and so shares its UVs with its model's other shapes."""
        return self.directions is not None or self.parts is not None

    @property
    def crease(self) -> float:
        """The degrees of bend from which its edges are shaded sharp. A flowed sphere is smooth all over."""
        if self.parts is not None and self.shape is not None and are_convex(self.shape.parts):
            return FACET
        return (
            CREASE if self.directions is None or (self.normal_map is not None and self.faces.shape[1] == 3) else SMOOTH
        )


@dataclass(frozen=True, kw_only=True)
class FittedMesh(Mesh):
    model: str
    surface: str
    """`solid` if it is closed, or else `open`."""
    method: str
    """How the surface was made: `sheets`, `normals`, `network`, `volume`, `tubes`, `walls` or `flow`."""
    reason: str
    """Why that method was used, in a few words that follow "because"."""
    guessed: float
    """The share of its area that is far from all the points."""
    pieces: int
    webs: int
    """How many handles the sphere topology has spanned."""
    fit_error: float
    """The mean distance from the cloud's points to the mesh, in the cloud's units."""
    dropped: int
    """Rows left out for being repeated, zero, not finite or marked as no data."""
    warnings: tuple[str, ...]
    """Sentences for the user, such as that the fit is poor."""
    ups: np.ndarray
    """(k, 3): what was up while it was scanned, by its ground, its base or each pass's table. There may be none."""

    def moved(self, move: Placement) -> Self:
        return replace(super().moved(move), ups=self.ups @ move.rotation.T, fit_error=self.fit_error * move.scale)
