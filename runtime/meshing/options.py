"""The options of `mesh`, checked before any work starts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from ..errors import HyperFlowError
from ..files.classes import class_numbers
from ..limits import MAX_SEED, MAX_SMOOTHING, SIZES, check_faces, check_range, check_texture_size
from .effort import QUALITIES, Effort
from .finish.resolution import QUADS_NEED_SPHERE
from .plan import METHODS, Plan

if TYPE_CHECKING:
    from ..checkpoints.loading import ModelChoice
    from .analysis.cloud import Cloud

CELLS_PER_FACE, FEWEST_CELLS = 5, 25_000  # a light mesh is decimated from one no finer than this, to save time
COARSEST_DETAIL = 0.05  # in cloud radii
CHOICES = {
    "quality": tuple(QUALITIES),
    "topology": ("auto", "sphere", "parts"),
    "surface": ("auto", "solid", "open"),
    "method": ("auto", *METHODS),
}


def _ignore(share: float) -> None:
    pass


class MeshArguments(TypedDict, total=False):
    normals: np.ndarray | None
    colours: np.ndarray | None
    scanner: np.ndarray | None
    model: ModelChoice | Sequence[ModelChoice]
    commercial_only: bool
    quality: str
    topology: str
    surface: str
    method: str
    smoothing: float
    remove_ground: bool
    subject: bool | Sequence[float] | np.ndarray
    classes: str | Sequence[str | int] | None
    detail: float | None
    fill: float | None
    size: float | None
    faces: int | None
    texture: int | None
    upright: bool
    quads: bool
    fit: bool
    mirror: bool
    trim: bool
    seed: int
    device: str
    progress: Callable[[float], None]


@dataclass(frozen=True, kw_only=True)
class Options:
    normals: np.ndarray | None = None
    colours: np.ndarray | None = None
    scanner: np.ndarray | None = None
    model: ModelChoice | Sequence[ModelChoice] = "auto"
    commercial_only: bool = False
    quality: str = "standard"
    topology: str = "auto"
    surface: str = "auto"
    method: str = "auto"
    smoothing: float = 1.0
    remove_ground: bool = False
    subject: bool | Sequence[float] | np.ndarray = False
    classes: str | Sequence[str | int] | None = None
    detail: float | None = None
    fill: float | None = None
    size: float | None = None
    split: bool = False
    faces: int | None = None
    texture: int | None = None
    upright: bool = False
    quads: bool = False
    fit: bool = True
    mirror: bool = True
    trim: bool = False
    seed: int = 0
    device: str = "auto"
    progress: Callable[[float], None] = _ignore
    cells: int | None = None
    """Overrules the quality's, once the area is known."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise HyperFlowError(f"The {name} must be one of {', '.join(choices)}, not '{getattr(self, name)}'.")
        if self.quads and self.topology == "auto":
            raise HyperFlowError(QUADS_NEED_SPHERE)
        if self.flowed and (self.surface == "open" or self.split):
            raise HyperFlowError("A flowed sphere is one closed piece, so it can be neither open nor split.")
        if self.method != "auto" and self.flow_only:
            raise HyperFlowError("The model's own answer is made by its flow alone, so it takes no other method.")
        if self.method != "auto" and self.kind not in ("auto", given := Plan(self.method, "").surface):
            raise HyperFlowError(f"The {self.method} method's surface is {given}, so it cannot be {self.kind}.")
        if self.trim and self.surface == "solid":
            raise HyperFlowError("Trimming leaves a mesh open, so it cannot be solid too: choose one.")
        if self.faces is not None:
            check_faces(self.faces)
        if self.texture is not None:
            check_texture_size(self.texture)
        if self.size is not None:
            check_range("size", self.size, *SIZES)
        if self.classes is not None:
            class_numbers(self.classes)
        if self.detail is not None:
            check_range("detail", self.detail, *SIZES)
        if self.fill is not None:
            check_range("width to fill", self.fill, 0.0, SIZES[1])
        spot = np.asarray(self.subject)
        if not isinstance(self.subject, bool) and not (
            spot.shape == (3,) and spot.dtype.kind in "fiu" and np.isfinite(spot).all()
        ):
            raise HyperFlowError("The subject must be True, or the x, y and z of a spot on it.")
        check_range("smoothing", self.smoothing, 0.0, MAX_SMOOTHING)
        check_range("seed", self.seed, 0, MAX_SEED)

    @property
    def spot(self) -> np.ndarray | None:
        """Where the subject is, if the caller says."""
        return None if isinstance(self.subject, bool) else np.asarray(self.subject, float)

    @property
    def kind(self) -> str:
        """The surface that is asked for. A subject is a solid, and so is a sphere."""
        return "solid" if self.surface == "auto" and (self.subject is not False or self.flowed) else self.surface

    @property
    def flowed(self) -> bool:
        return self.topology != "auto" or not self.fit

    @property
    def flow_only(self) -> bool:
        """Whether the model's own answer is wanted, with no detail from the scan."""
        return self.topology == "parts" or not self.fit

    def cell_in(self, cloud: Cloud) -> float | None:
        """The detail in the cloud's unit ball, within what its points can show."""
        return self.detail and max(min(self.detail / cloud.placement.scale, COARSEST_DETAIL), cloud.raw_spacing / 2)

    @property
    def effort(self) -> Effort:
        effort = QUALITIES[self.quality]
        if self.cells:
            return replace(
                effort,
                means=max(self.cells * 8 // 7, effort.means // 4),
                cells=self.cells,
                fineness=QUALITIES["high"].fineness,
            )
        if self.faces is None or self.detail or self.split or self.texture or self.flowed:
            return effort
        return replace(effort, cells=min(effort.cells, max(CELLS_PER_FACE * self.faces, FEWEST_CELLS)))
