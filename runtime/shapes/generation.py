"""New shapes, from the latent flow."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ..checkpoints.checkpoint import Model
from ..checkpoints.loading import ModelChoice, load, load_all, warn_of_terms
from ..errors import FitWarning, HyperFlowError
from ..files.artwork import MESH_SUFFIXES, read_artwork
from ..files.reading import files_in
from ..files.scan import Scan
from ..geometry.meshes.standing import foot_of
from ..geometry.placement import Placement
from ..limits import DEFAULT_FACES, MAX_COUNT, MAX_LIKE_MESHES, MAX_SEED, MAX_VARIETY, check_faces, check_range
from ..model.assembly import Assembly
from ..model.devices import choose_device
from ..model.threads import one_thread
from ..model.triangulation import mesh_of_parts, triangulate
from ..results.artwork import Excerpt, put_together
from ..results.shape import Mesh, Shape
from .drawing import random_shapes
from .like.carrying import carried

ROW = 16
Like = str | Path | Sequence[str | Path | Mesh | Scan]
Drawn = tuple[Shape, Assembly | None]


def generate(
    model: ModelChoice,
    count: int = 1,
    seed: int = 0,
    variety: float = 1.0,
    faces: int = DEFAULT_FACES,
    quads: bool = False,
    device: str = "auto",
    commercial_only: bool = False,
    real_size: bool = False,
    like: Like | None = None,
) -> list[Mesh]:
    """Random shapes of about the unit ball's size, Z up and facing -Y.

    Each depends on the seed and its place in the list, not on `count`. `variety` scales the noise: 0 gives
    the model's most ordinary shape, and 1 the variety of its training shapes. With `real_size` each stands on
    z = 0, over the origin, as large as the model has learned that such a shape is.

    `like` is a folder of meshes, or a list of files or meshes. Each shape is then one of those, with its polygons,
    UVs and materials, carried to new proportions. It keeps its units and heading, and stands over the origin.
    """
    if like is not None:
        return list(generate_like(model, *read_like(like), count, seed, variety, device, commercial_only))
    return list(generate_each(model, count, seed, variety, faces, quads, device, commercial_only, real_size))


def generate_each(
    model: ModelChoice,
    count: int,
    seed: int,
    variety: float,
    faces: int,
    quads: bool,
    device: str,
    commercial_only: bool,
    real_size: bool,
) -> Iterator[Mesh]:
    check_faces(faces)
    loaded = _checked(model, count, seed, variety, device, commercial_only)

    def made(drawn: Drawn) -> Mesh:
        shape, assembly = drawn
        mesh = (
            mesh_of_parts(shape, assembly, faces, quads)
            if assembly
            else triangulate(shape, faces, quads=quads, device=device)
        )
        return mesh.moved(_on_the_floor(mesh.vertices, size_of(loaded, shape))) if real_size else mesh

    shapes = islice(random_shapes(loaded, seed, variety), count)
    if loaded.network.device.type != "cpu" or choose_device(device).type != "cpu":
        return map(made, shapes)  # from the caller's thread alone: two at once crash MPS
    return _in_batches(made, shapes, count, 1 if loaded.network.architecture.parts else 2)


def generate_like(
    model: ModelChoice, meshes: Sequence[Mesh], names: Sequence[str], count: int, seed: int, variety: float,
    device: str, commercial_only: bool,
) -> Iterator[Mesh]:  # fmt: skip
    made = excerpts_like(model, meshes, names, count, seed, variety, device, commercial_only)
    return (put_together(meshes, each) for each in made)


def excerpts_like(
    model: ModelChoice, meshes: Sequence[Mesh], names: Sequence[str], count: int, seed: int, variety: float,
    device: str, commercial_only: bool,
) -> Iterator[list[Excerpt]]:  # fmt: skip
    made = carried(_checked(model, count, seed, variety, device, commercial_only), meshes, names, seed, variety)
    for _ in range(count):
        with one_thread():
            excerpts = next(made)
        yield excerpts


def read_like(like: Like, up: str | None = None) -> tuple[list[Mesh], list[str]]:
    """The meshes and their names. Files that cannot be read are left out, with a warning."""
    given = [like] if isinstance(like, str | Path | Mesh | Scan) else like
    listed = [each for item in given for each in (_files(Path(item)) if isinstance(item, str | Path) else [item])]
    if len(listed) > MAX_LIKE_MESHES:
        raise HyperFlowError(f"There are {len(listed):,} meshes to be like, and the limit is {MAX_LIKE_MESHES}.")
    meshes, names = [], []
    for number, each in enumerate(listed, 1):
        try:
            meshes.append(read_artwork(each, up) if isinstance(each, Path) else _as_mesh(each))
            names.append(each.name if isinstance(each, Path) else f"Mesh {number}")
        except HyperFlowError as error:
            warnings.warn(f"Left out: {error}", FitWarning, stacklevel=3)
    return meshes, names


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise HyperFlowError(f"{path} does not exist.")
    if not (found := files_in(path, MESH_SUFFIXES) if path.is_dir() else [path]):
        raise HyperFlowError(f"{path} holds no mesh whose name ends in one of {', '.join(MESH_SUFFIXES)}.")
    return found


def _as_mesh(given: object) -> Mesh:
    if isinstance(given, Scan) and given.faces is not None:
        return Mesh(vertices=given.points.astype(float), faces=given.faces, colours=given.colours)
    if not isinstance(given, Mesh):
        raise HyperFlowError("it is no file, Mesh, or Scan with faces.")
    return given


def _checked(model: ModelChoice, count: int, seed: int, variety: float, device: str, commercial_only: bool) -> Model:
    check_range("count", count, 1, MAX_COUNT)
    check_range("seed", seed, 0, MAX_SEED)
    check_range("variety", variety, 0, MAX_VARIETY)
    return warn_of_terms(load_all([load(model, device)], device, commercial_only)[0])


def _in_batches(made: Callable[[Drawn], Mesh], shapes: Iterator[Drawn], count: int, workers: int) -> Iterator[Mesh]:
    """Joining parts uses all the cores by itself, and other libraries' idle threads would spin in its way."""
    for _ in range(0, count, ROW):
        with one_thread(), ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as threads:
            meshes = list(threads.map(made, islice(shapes, ROW)))
        yield from meshes


@torch.no_grad()
def size_of(model: Model, shape: Shape) -> float:
    """Its longest side in metres, or 0 if that is not known."""
    return model.card.size * float(
        model.network.sizes(model.network.hypernetwork.frames.new_tensor(shape.latent[None])).exp()
    )


def _on_the_floor(vertices: np.ndarray, size: float) -> Placement:
    scale = size / float(np.ptp(vertices, axis=0).max()) or 1.0
    return Placement(np.eye(3), scale, -scale * foot_of(vertices))
