"""Getting flows of one model for clouds and meshes, fitting only those that lack one."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from ..checkpoints.checkpoint import Model
from ..checkpoints.loading import ModelChoice, load, load_all, terms_of, warn_of_terms
from ..errors import FitWarning, HyperFlowError
from ..files.scan import Scan
from ..geometry.meshes.triangles import as_triangles, sample_by_area
from ..geometry.points.kdtree import KDTree
from ..meshing.analysis.cloud import prepare
from ..meshing.analysis.clusters import clusters_of
from ..meshing.analysis.rows import finite_rows, usable_rows
from ..meshing.analysis.sampling import as_cloud
from ..meshing.flow.pose import best_guess
from ..meshing.pipeline import mesh
from ..model.devices import device_for_fitting
from ..model.triangulation import triangulate
from ..results.shape import FittedMesh, Mesh, Shape

Subject = np.ndarray | Scan | Mesh
SURFACE_POINTS = 6000
RESEMBLANCE = 0.08  # in radii


def shapes_in_one_model(
    subjects: Sequence[Subject],
    model: ModelChoice | Sequence[ModelChoice],
    device: str,
    commercial_only: bool,
    progress: Callable[[float], None] = lambda share: None,
) -> tuple[Model, list[Shape]]:
    chosen = model_for(subjects, model, device, commercial_only)
    return chosen, shapes_in(warn_of_terms(chosen), subjects, device, progress)


def model_for(
    subjects: Sequence[Subject], model: ModelChoice | Sequence[ModelChoice], device: str, commercial_only: bool
) -> Model:
    device = device_for_fitting(device)
    offered, chosen = load_all(model, device, commercial_only), _shared_model(subjects, device)
    # A stored result keeps its own model, unless the user names another.
    named = isinstance(model, ModelChoice) and model not in ("auto", "all")
    if chosen is None or named or (commercial_only and terms_of(chosen)):
        return _best_model(subjects, offered)
    return chosen


def shapes_in(
    model: Model,
    subjects: Sequence[Subject],
    device: str,
    progress: Callable[[float], None] = lambda share: None,
    detailed: bool = True,
) -> list[Shape]:
    """A model of one flow is carried on to each subject's detail, if that is wanted."""
    shapes, detailed = [], detailed and not model.network.architecture.parts
    for index, subject in enumerate(subjects):
        progress(index / len(subjects))
        shape = _known_shape(subject)
        if shape is None or shape.fingerprint != model.fingerprint:
            cloud, topology = (_scan(subject), "sphere") if detailed else (_points(subject), "parts")
            fitted = mesh(cloud, model=model, topology=topology, faces=2000, device=device_for_fitting(device))
            shape = with_warnings(fitted, but=terms_of(model)).shape
        assert shape is not None
        shapes.append(shape)
    return shapes


def resembles(model: Model, shape: Shape, subject: Subject) -> bool:
    """Whether the shape's latent alone gives the subject. Fitting can force a flow's weights onto almost anything."""
    if shape is _known_shape(subject):
        return True
    latent = model.network.hypernetwork.frames.new_tensor(shape.latent[None])
    plain = triangulate(model.shape(latent, model.network.decode(latent), shape.placement), SURFACE_POINTS)
    points, samples = (
        _points(subject),
        sample_by_area(plain.vertices, plain.faces, SURFACE_POINTS, np.random.default_rng(0))[0],
    )
    points = points[finite_rows(points)]
    points = points[:: len(points) // SURFACE_POINTS + 1]
    spacing = np.median(KDTree(points).nearest(points, 2)[0][:, 1])
    missed, invented = KDTree(samples).distances(points), KDTree(points).distances(samples) - spacing
    return max(np.quantile(each, 0.9) for each in (missed, invented)) < RESEMBLANCE * shape.placement.scale


def shape_of(subject: Subject, model: ModelChoice | Sequence[ModelChoice], device: str, commercial_only: bool) -> Shape:
    """For tools that need no latent space: a stored flow serves even if its model has been replaced."""
    shape, source = _known_shape(subject), _shared_model([subject], "cpu")
    if shape is None or (commercial_only and (source is None or terms_of(source))):
        return shapes_in_one_model([subject], model, device, commercial_only)[1][0]
    if source:
        warn_of_terms(source)
    return shape


def with_warnings(fitted: FittedMesh, but: Sequence[str] = ()) -> FittedMesh:
    """For a mesh that the user will not get, and whose warnings they would otherwise miss."""
    for text in fitted.warnings:
        if text not in but:
            warnings.warn(text, FitWarning, stacklevel=2)
    return fitted


def _known_shape(subject: Subject) -> Shape | None:
    """A mesh with its own topology is no longer its flow's image, so it must be fitted again, closely."""
    return subject.shape if isinstance(subject, Mesh) and subject.is_flowed else None


def _shared_model(subjects: Sequence[Subject], device: str) -> Model | None:
    sources = {each.shape.model if isinstance(each, Mesh) and each.shape else None for each in subjects}
    if len(sources) == 1 and (source := sources.pop()):
        with suppress(HyperFlowError):  # the file may be on another computer
            return load(source, device)
    return None


def _best_model(subjects: Sequence[Subject], models: list[Model]) -> Model:
    if len(models) == 1:
        return models[0]
    random = np.random.default_rng(0)
    usable = (usable_rows(_points(subject), None, None, None) for subject in subjects)
    clouds = [prepare(clusters_of(rows)[0], SURFACE_POINTS).sample(SURFACE_POINTS, random) for rows in usable]
    return min(models, key=lambda model: sum(best_guess([model], cloud, True, random).cost for cloud in clouds))


def _scan(subject: Subject) -> Scan:
    if isinstance(subject, Mesh):
        return Scan(subject.vertices, colours=subject.colours, faces=as_triangles(subject.faces))
    return subject if isinstance(subject, Scan) else Scan(np.asarray(subject))


def _points(subject: Subject) -> np.ndarray:
    return as_cloud(_scan(subject), True, SURFACE_POINTS).points
