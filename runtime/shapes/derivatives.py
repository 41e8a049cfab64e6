"""New things made from one shape: variations, shells and clean clouds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..appearance.colouring import colours_at
from ..checkpoints.loading import ModelChoice
from ..errors import HyperFlowError
from ..files.scan import Scan
from ..geometry.edges import unit
from ..geometry.search import Search
from ..geometry.shape import Mesh
from ..geometry.triangles import area_vectors, as_triangles, sample_evenly
from ..limits import DEFAULT_FACES, MAX_COUNT, MAX_RESAMPLED, MAX_SEED, check_range
from ..meshing.pipeline import mesh
from ..model.network import BASE
from ..model.triangulation import triangulate
from .animation import blend
from .generation import random_shape
from .subjects import Subject, shape_of, shapes_in_one_model, with_warnings


def variations(
    subject: Subject,
    *,
    count: int = 4,
    strength: float = 0.35,
    seed: int = 0,
    model: ModelChoice | Sequence[ModelChoice] = "auto",
    commercial_only: bool = False,
    faces: int = DEFAULT_FACES,
    quads: bool = False,
    device: str = "auto",
) -> list[Mesh]:
    """Shapes that lie `strength` of the way from the subject to random ones, each in the subject's place."""
    check_range("count", count, 1, MAX_COUNT)
    check_range("strength", strength, 0, 1)
    check_range("seed", seed, 0, MAX_SEED)
    loaded, (shape,) = shapes_in_one_model([subject], model, device, commercial_only)
    places = range(MAX_COUNT, MAX_COUNT + count)  # past those of `generate`, which may have made the subject
    others = (replace(random_shape(loaded, seed, place), placement=shape.placement) for place in places)
    return [triangulate(blend(loaded, shape, other, strength), faces, quads=quads, device=device) for other in others]


def shells(
    subject: Subject,
    shares: Sequence[float] = (0.1, 0.5, 0.9),
    *,
    model: ModelChoice | Sequence[ModelChoice] = "auto",
    commercial_only: bool = False,
    faces: int = DEFAULT_FACES,
    quads: bool = False,
    device: str = "auto",
) -> list[Mesh]:
    """Nested surfaces, each of which encloses its share of the shape's density. 0.5 is the usual surface."""
    if not all(0 < share < 1 for share in shares):
        raise HyperFlowError("A shell's share of the density must be between 0 and 1.")
    shape = shape_of(subject, model, device, commercial_only)
    meshes = (triangulate(shape, faces, BASE.radius_holding(share), quads, device) for share in shares)
    return [replace(shell, shape=None) for shell in meshes]  # remeshed, a shape would give its middle shell


def resample(
    subject: Subject,
    count: int = 10_000,
    *,
    seed: int = 0,
    model: ModelChoice | Sequence[ModelChoice] = "auto",
    commercial_only: bool = False,
    device: str = "auto",
) -> Scan:
    """`count` evenly spread points, with normals, on a mesh or on the mesh of a cloud."""
    check_range("number of points", count, 1, MAX_RESAMPLED)
    check_range("seed", seed, 0, MAX_SEED)
    if isinstance(subject, Scan) and subject.faces is not None:
        subject = Mesh(vertices=subject.points, faces=subject.faces, colours=subject.colours)
    surface = (
        subject
        if isinstance(subject, Mesh)
        else with_warnings(mesh(subject, model=model, commercial_only=commercial_only, device=device))
    )
    vertices, triangles = surface.vertices, as_triangles(surface.faces)
    points, faces = sample_evenly(vertices, triangles, count, np.random.default_rng(seed))
    colours = None if surface.colours is None else colours_at(points, Search(vertices), surface.colours)
    return Scan(points, unit(area_vectors(vertices, triangles))[faces], colours)
