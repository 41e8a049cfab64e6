"""Flows for a cloud: one that is the whole answer, or a sketch of a surface that was found without it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from ...checkpoints.catalogue import GENERAL
from ...checkpoints.checkpoint import Model
from ...checkpoints.loading import load_all, terms_of
from ...geometry.compiled.loops import together
from ...geometry.meshes.triangles import Surface, sample_by_area
from ...geometry.placement import Placement
from ...geometry.points.frames import bounding_ball
from ...limits import DEFAULT_FACES
from ...model.devices import device_for_fitting
from ...model.threads import one_thread
from ...model.triangulation import triangulate
from ...results.shape import Mesh, Shape
from ..analysis.cloud import Cloud
from ..options import Options
from .fitting import MAX_TARGETS, fitted, fitted_to_detail
from .pose import REFINE_POINTS, best_guess
from .wrapping import wrapped

SKETCH, CARRIED = 60, 5  # a flow that the points overrule, or that only carries their detail, gets fewer steps


def models_for(options: Options, notes: list[str]) -> list[Model]:
    device = device_for_fitting(options.device)
    models = load_all(options.model, device, options.commercial_only)
    if options.topology != "sphere":
        return models
    if single := [model for model in models if not model.network.architecture.parts]:
        return single
    notes.append(f"A model of several parts cannot give the sphere topology, so the {GENERAL} model was used.")
    return load_all(GENERAL, device)


def terms_for(shapes: Sequence[Shape | None], models: Sequence[Model]) -> list[str]:
    used = {shape.model for shape in shapes if shape}
    return [text for model in models if model.source in used for text in terms_of(model)]


@one_thread()
def flowed(cloud: Cloud, models: Sequence[Model], options: Options) -> Mesh:
    """The paper's path: the image of a sphere under the fitted flow."""
    random = np.random.default_rng(options.seed)
    steps, points = options.effort.fit_steps * options.fit, cloud.sample(MAX_TARGETS, random)
    spacing = max(cloud.spacing, float(np.sqrt(cloud.area / len(points))))
    shape = _shape(points, spacing, models, steps, options, random, lambda share: options.progress(0.2 + 0.7 * share))
    faces = options.faces or min(DEFAULT_FACES, options.effort.cells // 2)
    return triangulate(shape, faces, quads=options.quads, device=options.device)


@one_thread()
def carried(
    solid: Surface, colour: Callable[[np.ndarray], np.ndarray | None], models: Sequence[Model], options: Options
) -> Mesh:
    """The flowed sphere, carried on to a solid. `colour` gives the colours of places on that."""
    random, steps = np.random.default_rng(options.seed), options.effort.fit_steps // CARRIED
    points = random.permutation(sample_by_area(*solid, MAX_TARGETS, random)[0])
    shape, detail = together(
        lambda: _shape(points, 0.0, models, steps // 4, options, random, lambda _: None),
        lambda: wrapped(solid, options.effort),
    )
    shape = fitted_to_detail(shape, replace(detail, colours=colour(detail.points)), steps, random)
    faces = options.faces or len(detail.faces) // (1 + options.quads)
    return triangulate(shape, faces, quads=options.quads, device=options.device)


@one_thread()
def in_the_turn(rotation: np.ndarray, shape: Shape, model: Model) -> Shape:
    """The same detail, on a flow that is turned so. Between shapes of one turn, a morph does not tumble."""
    assert shape.detail is not None
    points, random = shape.placement.apply(shape.detail.points), np.random.default_rng(0)
    centre, radius = bounding_ball(points @ rotation)
    placement = Placement(rotation, radius, rotation @ centre)
    some = placement.undo(random.choice(points, REFINE_POINTS))
    with torch.no_grad():
        latent = model.network.encode(model.network.hypernetwork.frames.new_tensor(some[None]))
        plain = model.shape(latent, model.network.decode(latent), placement)
    return fitted_to_detail(plain, replace(shape.detail, points=points), Options().effort.fit_steps // CARRIED, random)


@one_thread()
def sketch(points: np.ndarray, options: Options) -> Shape:
    """A latent and a flow for points on a surface, which are in random order."""
    (centre, radius), random = bounding_ball(points), np.random.default_rng(options.seed)
    models, steps = models_for(options, []), options.effort.fit_steps // SKETCH
    shape = _shape((points - centre) / radius, 0.0, models, steps, options, random, lambda _: None)
    return shape.moved(Placement(np.eye(3), radius, centre))


def _shape(
    points: np.ndarray, spacing: float, models: Sequence[Model], steps: int, options: Options,
    random: np.random.Generator, progress: Callable[[float], None],
) -> Shape:  # fmt: skip
    guess = best_guess(list(models), points, options.quality != "preview", random)
    return fitted(guess, points, spacing, steps, random, progress)
