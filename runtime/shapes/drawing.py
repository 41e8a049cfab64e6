"""Random shapes that are sound, and that show the range of their model in the first few."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from scipy.spatial.distance import cdist

from ..checkpoints.checkpoint import Model
from ..geometry.placement import Placement
from ..model.assembly import Assembly
from ..model.triangulation import assembly_of
from ..results.shape import Shape

ROW, CANDIDATES = 16, 96
TOLERANCE = 1e-3
ALIKE, REPULSION = 0.15, 2.0  # the share of all pairs that count as alike, and how much a like one is shunned
DRAWS, SOUND_GAP = 4, 0.08


@torch.no_grad()
def plain_latents(model: Model, random: np.random.Generator, variety: float = 1.0) -> np.ndarray:
    """A fixed number of independent draws. The solver's steps depend on all of them."""
    noise = random.normal(0, variety, (CANDIDATES, model.network.architecture.latent))
    return model.network.prior.to_latent(model.network.hypernetwork.frames.new_tensor(noise), TOLERANCE).cpu().numpy()


def spread_latents(model: Model, seed: int, variety: float) -> Iterator[np.ndarray]:
    """By kernel herding: each is the candidate that is most usual for the model, and least like those before it."""
    random, chosen = np.random.default_rng(seed), np.empty((0, model.network.architecture.latent), np.float32)
    for _ in count():
        pool = plain_latents(model, random, variety)
        squares = cdist(pool, np.r_[pool, chosen], "sqeuclidean")
        likeness = np.exp(-squares / (np.quantile(squares[:, :CANDIDATES], ALIKE) + 1e-9))
        usualness, taken = likeness[:, :CANDIDATES].mean(axis=1), likeness[:, CANDIDATES:].sum(axis=1)
        for _ in range(24):
            best = int((usualness - REPULSION * taken / (len(chosen) + 1)).argmax())
            usualness[best], taken, chosen = -np.inf, taken + likeness[:, best], np.r_[chosen, pool[best : best + 1]]
            yield pool[best]


@torch.no_grad()
def decoded(model: Model, latent: np.ndarray) -> Shape:
    code = model.network.hypernetwork.frames.new_tensor(latent[None])
    return model.shape(code, model.network.decode(code), Placement.identity())


def random_shapes(model: Model, seed: int, variety: float = 1.0) -> Iterator[tuple[Shape, Assembly | None]]:
    """Without end. One whose parts lie far apart, or that would topple, is passed over, but only a few in a row."""
    shapes = (decoded(model, latent) for latent in spread_latents(model, seed, variety))
    if not model.network.architecture.parts:
        yield from ((shape, None) for shape in shapes)
    for _ in count():
        drawn = []
        for shape in islice(shapes, DRAWS):
            drawn.append((shape, assembly := assembly_of(shape)))
            if assembly.fault < SOUND_GAP:
                break
        yield min(drawn, key=lambda each: each[1].fault)
