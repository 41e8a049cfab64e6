"""The steps from a cloud to its mesh, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..checkpoints.loading import ModelChoice, load_all
from ..errors import HyperFlowError
from ..geometry.remeshing import Surface, edge_length_for, with_face_count
from ..geometry.shape import FittedMesh, Mesh, Shape
from ..limits import DEFAULT_FACES, MAX_SEED, check_faces, check_range
from ..model.threads import one_thread
from ..model.triangulation import triangulate
from .cloud import Cloud, prepare, with_tangent_points
from .detail import Prior, drawn_onto
from .fitting import fitted
from .pose import best_guess
from .report import reported
from .resolution import QUADS_NEED_SPHERE
from .topology import with_objects_topology

Progress = Callable[[float], None]


@dataclass(frozen=True)
class Effort:
    points: int
    fit_steps: int
    base_faces: int
    grid_cells: int
    """With none, the topology stays the sphere's."""
    rounds: int
    longest_edge: float
    most_faces: int


QUALITIES = {
    "preview": Effort(3000, 6, 1500, 0, 4, 0.045, 8000),
    "standard": Effort(50_000, 120, 6000, 1_200_000, 12, 0.022, 50_000),
    "high": Effort(300_000, 400, 16_000, 6_000_000, 22, 0.016, 300_000),
}
DENSE_POINTS = 15_000


@one_thread()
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
    progress: Progress = lambda share: None,
) -> FittedMesh:
    """A closed mesh on (n, 3) `points`, in their own place and units. docs/python.md describes the options."""
    _check_options(quality, topology, faces, quads, seed)
    effort, random = QUALITIES[quality], np.random.default_rng(seed)
    normals, colours = (None if extra is None else np.asarray(extra) for extra in (normals, colours))
    cloud = prepare(np.asarray(points), normals, colours, effort.points, random)
    guess = best_guess(load_all(model, device, commercial_only), cloud.points, quality != "preview", random)
    flow_only = topology == "sphere" or not fit
    # A flow that must be the whole answer gets longer; one that many points will overrule gets less.
    patience = 0 if not fit else 2.5 if flow_only else 0.4 if len(cloud.points) > DENSE_POINTS else 1
    flow_share = 0.8 if flow_only else 0.4
    shape = fitted(guess, cloud, round(patience * effort.fit_steps), random, lambda s: progress(0.15 + flow_share * s))
    if flow_only:
        result = triangulate(shape, faces or min(DEFAULT_FACES, effort.most_faces), quads=quads, device=device)
    else:
        vertices, triangles = _detailed(shape, cloud, effort, faces, device, lambda s: progress(0.65 + 0.3 * s))
        result = Mesh(vertices=vertices, faces=triangles, shape=shape)
    return reported(result, cloud, guess.model.name, trim)


def _check_options(quality: str, topology: str, faces: int | None, quads: bool, seed: int) -> None:
    if quality not in QUALITIES:
        raise HyperFlowError(f"The quality must be one of {', '.join(QUALITIES)}, not '{quality}'.")
    if topology not in ("auto", "sphere"):
        raise HyperFlowError(f"The topology must be auto or sphere, not '{topology}'.")
    if quads and topology != "sphere":
        raise HyperFlowError(QUADS_NEED_SPHERE)
    if faces is not None:
        check_faces(faces)
    check_range("seed", seed, 0, MAX_SEED)


def _detailed(
    shape: Shape, cloud: Cloud, effort: Effort, faces: int | None, device: str, progress: Progress
) -> Surface:
    base = triangulate(shape, effort.base_faces, device=device)
    surface = base.vertices, base.faces
    prior = Prior(surface)
    if effort.grid_cells:
        surface = with_objects_topology(surface, cloud, effort.grid_cells)
    edge = max(min(effort.longest_edge, 0.75 * cloud.spacing), edge_length_for(*surface, effort.most_faces))
    surface = drawn_onto(surface, prior, with_tangent_points(cloud), edge, effort.rounds, progress)
    return surface if faces is None else with_face_count(*surface, faces)
