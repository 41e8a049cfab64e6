"""The steps from a cloud to its mesh, in order."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pykdtree.kdtree import KDTree

from ..catalogue import bundled_paths
from ..errors import HyperFlowError
from ..limits import DEFAULT_FACES
from ..loading import ModelChoice, load_all
from ..shape import FittedMesh
from ..triangulation import triangulate
from . import fitting
from .cloud import prepare
from .pose import guess


def mesh(
    points: np.ndarray,
    *,
    normals: np.ndarray | None = None,
    colours: np.ndarray | None = None,
    model: ModelChoice | Sequence[ModelChoice] = "auto",
    commercial_only: bool = False,
    quality: str = "standard",
    topology: str = "auto",
    faces: int | None = None,
    quads: bool = False,
    fit: bool = True,
    trim: bool = False,
    seed: int = 0,
    device: str = "auto",
    progress: Callable[[float], None] = lambda share: None,
) -> FittedMesh:
    random = np.random.default_rng(seed)
    cloud = prepare(np.asarray(points), normals, colours, 60_000, random)
    loaded = load_all(model, device, commercial_only)
    best = min((guess(m, cloud.points, quality != "preview", random) for m in loaded), key=lambda g: g.error)
    steps = (0, 0) if not fit else (0, 15) if quality == "preview" else (20, 120)
    shape = fitting.fit(best, cloud, *steps, random, progress)
    result = triangulate(
        replace(shape, placement=cloud.placement.after(shape.placement)),
        faces or DEFAULT_FACES,
        quads=quads,
        device=device,
    )
    placed = cloud.placement.apply(cloud.points)
    distances, nearest = KDTree(placed).query(result.vertices)
    return FittedMesh(
        **vars(result) | {"distances": distances, "colours": None if colours is None else cloud.colours[nearest]},
        model=best.model.name,
        fit_error=float(KDTree(result.vertices).query(placed)[0].mean()),
        dropped=cloud.dropped,
        warnings=(),
    )
