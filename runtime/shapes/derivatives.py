"""New things made from one shape: variations, shells and clean clouds."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Unpack

import numpy as np

from ..appearance.colouring import colours_at
from ..checkpoints.card import UPRIGHT
from ..checkpoints.catalogue import models
from ..checkpoints.loading import ModelChoice, load_all, warn_of_terms
from ..errors import HyperFlowError
from ..files.scan import Scan
from ..geometry.meshes.components import Components
from ..geometry.meshes.intersections import untangled
from ..geometry.meshes.triangles import area_vectors, as_triangles, sample_evenly, vertex_normals
from ..geometry.placement import Placement
from ..geometry.points.kdtree import KDTree
from ..geometry.vectors import length, unit
from ..limits import DEFAULT_FACES, MAX_COUNT, MAX_RESAMPLED, MAX_SEED, check_range
from ..meshing.finish.assets import full_mesh
from ..meshing.options import MeshArguments
from ..meshing.pipeline import mesh
from ..model.network import BASE, SPHERE_RADIUS
from ..model.threads import one_thread
from ..model.triangulation import faces_for, triangulate
from ..results.artwork import Artwork, Excerpt, put_together
from ..results.shape import Mesh
from .animation import blend
from .bending import bent
from .drawing import random_shapes
from .like.carrying import varied
from .like.originals import Original
from .subjects import Subject, model_for, resembles, shape_of, shapes_in, with_warnings

NEARLY_UPRIGHT = 0.95  # a cosine


def variations(
    subject: Subject,
    *,
    count: int = 4,
    strength: float = 0.35,
    seed: int = 0,
    model: ModelChoice | Sequence[ModelChoice] = "auto",
    commercial_only: bool = False,
    faces: int | None = None,
    quads: bool = False,
    device: str = "auto",
) -> list[Mesh]:
    """Shapes that lie `strength` of the way from the subject to random ones, each in its place and on its floor.

    A mesh of the user's own keeps its polygons. A model that knows it carries it; `auto` tries each category. If none
    does, or the model is of no category, the subject's own mesh is bent instead.
    """
    check_range("count", count, 1, MAX_COUNT)
    check_range("strength", strength, 0, 1)
    check_range("seed", seed, 0, MAX_SEED)
    faces = faces or DEFAULT_FACES
    if _has_faces(subject) and not (isinstance(subject, Mesh) and subject.is_flowed):
        own = _surface_of(subject)
        moves = moved_vertices(own, model, strength, seed, device, commercial_only)
        whole = np.arange(len(own.vertices))
        if isinstance(own, Artwork):
            return [put_together([own], [Excerpt(0, whole, each, np.eye(3))]) for each in islice(moves, count)]
        return [Mesh(vertices=each, faces=own.faces, colours=own.colours, uvs=own.uvs) for each in islice(moves, count)]
    loaded = model_for([subject], model, device, commercial_only)
    with warnings.catch_warnings(record=True) as about_the_fit:  # they matter only if it is used
        shape = shapes_in(loaded, [subject], device, detailed=False)[0] if loaded.frame == UPRIGHT else None
    if shape is None or not resembles(loaded, shape, subject):
        own = _surface_of(subject, faces=faces, quads=quads, topology="sphere" if quads else "auto", device=device)
        bends = (bent(own.vertices, strength, np.random.default_rng([seed, index])) for index in range(count))
        return [Mesh(vertices=each, faces=own.faces, directions=own.directions, colours=own.colours) for each in bends]
    warn_of_terms(loaded)
    for each in about_the_fit:
        warnings.warn(each.message, stacklevel=2)
    drawn = islice(random_shapes(loaded, seed + MAX_SEED), count)  # not those of `generate`, which may have made it
    others = (replace(each, placement=shape.placement) for each, _ in drawn)
    made = (triangulate(blend(loaded, shape, other, strength), faces, quads=quads, device=device) for other in others)
    own = _surface_of(subject) if _has_faces(subject) else triangulate(shape, faces, device=device)
    return [_on_the_floor_of(own, each, shape.placement.rotation[:, 2]) for each in made]


def moved_vertices(
    own: Mesh,
    model: ModelChoice | Sequence[ModelChoice],
    strength: float,
    seed: int,
    device: str,
    commercial_only: bool,
) -> Iterator[np.ndarray]:
    """Of each variation of the user's own mesh, without end."""
    choices = [model] if isinstance(model, ModelChoice) else model
    categories = [name for name, card in models().items() if card.commercial_use]
    tried = load_all(
        [name for each in choices for name in (categories if each == "auto" else [each])], device, commercial_only
    )
    poses = []
    with one_thread(), suppress(HyperFlowError):  # it is too large to carry
        poses = [(Original(own, each), each) for each in tried if each.frame == UPRIGHT]
    if known := [pose for pose in poses if pose[0].is_known]:
        original, best = min(known, key=lambda pose: pose[0].miss)
        return varied(warn_of_terms(best), original, strength, seed)
    return (bent(own.vertices, strength, np.random.default_rng([seed, index])) for index in itertools.count())


def _on_the_floor_of(own: Mesh, varied: Mesh, up: np.ndarray) -> Mesh:
    """A model centres its shapes, so a taller one would sink. `up` is the model's, which a fit leaves a little off."""
    up = np.eye(3)[2] if up[2] > NEARLY_UPRIGHT else up
    return varied.moved(Placement(np.eye(3), 1.0, up * ((own.vertices @ up).min() - (varied.vertices @ up).min())))


def shells(
    subject: Subject,
    shares: Sequence[float] = (0.1, 0.5, 0.9),
    *,
    model: ModelChoice | Sequence[ModelChoice] = "auto",
    commercial_only: bool = False,
    faces: int | None = None,
    quads: bool = False,
    device: str = "auto",
) -> list[Mesh]:
    """Nested surfaces, each of which encloses its share of the shape's density. 0.5 is the usual surface."""
    if not all(0 < share < 1 for share in shares):
        raise HyperFlowError("A shell's share of the density must be between 0 and 1.")
    shape = shape_of(subject, model, device, commercial_only)
    count, radii = faces_for([shape], faces), [BASE.radius_holding(share) for share in shares]
    if shape.detail:
        meshes = _offset(triangulate(shape, count, quads=quads, device=device), np.array(radii) / SPHERE_RADIUS - 1)
    else:
        meshes = [triangulate(shape, count, radius, quads, device) for radius in radii]
    return [replace(shell, shape=None) for shell in meshes]  # remeshed, a shape would give its middle shell


def _offset(middle: Mesh, growths: np.ndarray) -> list[Mesh]:
    """Along its normals, as far as a ball of its thickness would grow. Flowed copies would cut each other."""
    vertices, faces = middle.vertices - middle.vertices[0], as_triangles(middle.faces)
    radius = 3 * Components(vertices, faces).volumes.sum() / length(area_vectors(vertices, faces)).sum()
    steps = radius * vertex_normals(vertices, faces)
    moved = (untangled(vertices + each * steps, faces, vertices + each * steps / 100) for each in growths)
    return [replace(middle, vertices=each + middle.vertices[0]) for each in moved]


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
    surface = full_mesh(_surface_of(subject, model=model, commercial_only=commercial_only, device=device))
    vertices, triangles = surface.vertices, surface.faces
    points, faces = sample_evenly(vertices, triangles, count, np.random.default_rng(seed))
    colours = None if surface.colours is None else colours_at(points, KDTree(vertices), surface.colours)
    return Scan(points, unit(area_vectors(vertices, triangles))[faces], colours)


def _has_faces(subject: Subject) -> bool:
    return getattr(subject, "faces", None) is not None


def _surface_of(subject: Subject, /, **meshing: Unpack[MeshArguments]) -> Mesh:
    if isinstance(subject, Scan) and subject.faces is not None:
        return Mesh(vertices=subject.points, faces=subject.faces, colours=subject.colours)
    return subject if isinstance(subject, Mesh) else with_warnings(mesh(subject, **meshing))
