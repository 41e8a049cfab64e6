"""New shapes, from the latent flow."""

from collections.abc import Iterator

import numpy as np
import torch

from ..checkpoints.checkpoint import Model
from ..checkpoints.loading import ModelChoice, load, load_all, warn_of_terms
from ..geometry.shape import Mesh, Placement, Shape
from ..limits import DEFAULT_FACES, MAX_COUNT, MAX_SEED, MAX_VARIETY, check_faces, check_range
from ..model.triangulation import triangulate


def generate(
    model: ModelChoice,
    count: int = 1,
    seed: int = 0,
    variety: float = 1.0,
    faces: int = DEFAULT_FACES,
    quads: bool = False,
    device: str = "auto",
    commercial_only: bool = False,
) -> list[Mesh]:
    """Random shapes of about the unit ball's size, Z up and facing -Y.

    Each depends on the seed and its place in the list, not on `count`. `variety` scales the noise: 0 gives
    the model's most ordinary shape, and 1 the variety of its training shapes.
    """
    return list(generate_each(model, count, seed, variety, faces, quads, device, commercial_only))


def generate_each(
    model: ModelChoice,
    count: int,
    seed: int,
    variety: float,
    faces: int,
    quads: bool,
    device: str,
    commercial_only: bool,
) -> Iterator[Mesh]:
    check_range("count", count, 1, MAX_COUNT)
    check_range("seed", seed, 0, MAX_SEED)
    check_range("variety", variety, 0, MAX_VARIETY)
    check_faces(faces)
    loaded = warn_of_terms(load_all([load(model, device)], device, commercial_only)[0])
    return (
        triangulate(random_shape(loaded, seed, index, variety), faces, quads=quads, device=device)
        for index in range(count)
    )


@torch.no_grad()
def random_shape(model: Model, seed: int, index: int, variety: float = 1.0) -> Shape:
    network = model.network
    noise = np.random.default_rng([seed, index]).normal(0, variety, (1, network.architecture.latent))
    latent = network.prior.to_latent(torch.tensor(noise, dtype=torch.float32, device=network.device))
    return model.shape(latent, network.decode(latent), Placement.identity())
