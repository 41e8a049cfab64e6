"""Getting flows of one model for clouds and meshes, fitting only those that lack one."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from ..checkpoints.checkpoint import Model
from ..checkpoints.loading import ModelChoice, load, load_all
from ..errors import FitWarning, HyperFlowError
from ..geometry.shape import FittedMesh, Mesh, Shape
from ..geometry.triangles import as_triangles, sample_by_area
from ..meshing.cloud import gatherings, prepare
from ..meshing.rows import usable_rows
from ..meshing.pipeline import mesh
from ..meshing.pose import best_guess

Subject = np.ndarray | Mesh
SURFACE_POINTS = 6000


def shapes_in_one_model(
    subjects: Sequence[Subject],
    model: ModelChoice | Sequence[ModelChoice],
    device: str,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[Model, list[Shape]]:
    known = [_known_shape(each) for each in subjects]
    chosen = _shared_model(subjects, device) or _best_model(subjects, load_all(model, device))
    shapes = []
    for index, (subject, shape) in enumerate(zip(subjects, known, strict=True)):
        progress(index / len(subjects))
        if shape is None or shape.fingerprint != chosen.fingerprint:
            shape = with_warnings(
                mesh(_points(subject), model=chosen, topology="sphere", faces=2000, device=device)
            ).shape
        assert shape is not None
        shapes.append(shape)
    return chosen, shapes


def shape_of(subject: Subject, model: ModelChoice | Sequence[ModelChoice], device: str) -> Shape:
    """For tools that need no latent space: a stored flow serves even if its model has been replaced."""
    return _known_shape(subject) or shapes_in_one_model([subject], model, device)[1][0]


def with_warnings(fitted: FittedMesh) -> FittedMesh:
    """For a mesh that the user will not get, and whose warnings they would otherwise miss."""
    for text in fitted.warnings:
        warnings.warn(text, FitWarning, stacklevel=2)
    return fitted


def _known_shape(subject: Subject) -> Shape | None:
    """A mesh with its own topology is no longer its flow's image, so it must be fitted again, closely."""
    return subject.shape if isinstance(subject, Mesh) and subject.directions is not None else None


def _shared_model(subjects: Sequence[Subject], device: str) -> Model | None:
    sources = {each.shape.model if isinstance(each, Mesh) and each.shape else None for each in subjects}
    if len(sources) == 1 and (source := sources.pop()):
        with suppress(HyperFlowError):  # the file may be on another computer
            return load(source, device)
    return None


def _best_model(subjects: Sequence[Subject], models: list[Model]) -> Model:
    random = np.random.default_rng(0)
    usable = (usable_rows(_points(subject), None, None, None) for subject in subjects)
    clouds = [prepare(rows, gatherings(rows)[0], SURFACE_POINTS).sample(SURFACE_POINTS, random) for rows in usable]
    return min(models, key=lambda model: sum(best_guess([model], cloud, True, random).cost for cloud in clouds))


def _points(subject: Subject) -> np.ndarray:
    if not isinstance(subject, Mesh):
        return np.asarray(subject)
    return sample_by_area(subject.vertices, as_triangles(subject.faces), SURFACE_POINTS, np.random.default_rng(0))[0]
