"""Random shapes that are sound, and that show the range of their model in the first few."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from scipy.spatial.distance import cdist

from ..checkpoints.checkpoint import Model
from ..geometry.placement import Placement
from ..model.assembly import Assembly
from ..model.convex import PRESENCE
from ..model.triangulation import assembly_of
from ..results.parts import are_convex
from ..results.shape import Shape

CANDIDATES = 96, 288  # drawn at first, and each later time, when the gaps that are left are harder to hit
PICKS, MOST_KEPT = 24, 960  # taken before the next draw, and kept to choose from
TOLERANCE = 1e-3
NEIGHBOUR, FAIRNESS = 4, 0.6  # at 1 the picks are as dense as the model's latents, and at 0 they are evenly spaced
DRAWS, SOUND_GAP = 4, 0.08
SURE = 1.5  # a logit


@torch.no_grad()
def plain_latents(model: Model, random: np.random.Generator, count: int, variety: float = 1.0) -> np.ndarray:
    """Independent draws. The solver's steps depend on all of them, so `count` moves each a little."""
    noise = random.normal(0, variety, (count, model.network.architecture.latent))
    return model.network.prior.to_latent(model.network.hypernetwork.frames.new_tensor(noise), TOLERANCE).cpu().numpy()


def spread_latents(model: Model, seed: int, variety: float, *earlier: np.ndarray) -> Iterator[np.ndarray]:
    """Each is the candidate that lies farthest from those before it, for how thinly the candidates lie round it.

    Independent draws clump, so that a row of them is mostly the commonest shape.
    """
    random = np.random.default_rng(seed)
    chosen = np.array(earlier, np.float32).reshape(-1, model.network.architecture.latent)
    pool = chosen[:0]
    while True:
        pool = np.r_[pool, plain_latents(model, random, CANDIDATES[bool(len(pool))], variety)][-MOST_KEPT:]
        spacings = np.partition(cdist(pool, pool), NEIGHBOUR)[:, NEIGHBOUR] + 1e-9
        gaps = cdist(pool, chosen).min(axis=1, initial=np.inf)
        for _ in range(PICKS):
            latent = pool[(gaps / spacings**FAIRNESS).argmax()]
            gaps, chosen = np.minimum(gaps, cdist(pool, [latent])[:, 0]), np.r_[chosen, [latent]]
            yield latent


@torch.no_grad()
def decoded(model: Model, latent: np.ndarray) -> Shape:
    code = model.network.hypernetwork.frames.new_tensor(latent[None])
    return model.shape(code, model.network.decode(code), Placement.identity())


def random_shapes(model: Model, seed: int, variety: float = 1.0) -> Iterator[tuple[Shape, Assembly | None]]:
    """Without end. One that is unsound is passed over, but only a few in a row."""
    shapes = (decoded(model, latent) for latent in spread_latents(model, seed, variety))
    if not model.network.architecture.parts:
        yield from ((shape, None) for shape in shapes)
    for _ in count():
        drawn = []
        for shape in islice(shapes, DRAWS):
            drawn.append((shape, assembly := assembly_of(shape)))
            if _fault(assembly) < 1:
                break
        yield min(drawn, key=lambda each: _fault(each[1]))


def _fault(assembly: Assembly) -> float:
    """Over 1 if its parts lie far apart, if it would topple, or if it is halfway between two builds."""
    field = assembly.field
    sureness = float(field.weights[..., PRESENCE].abs().min()) if are_convex(field.parts) else np.inf
    return max(assembly.fault / SOUND_GAP, 2 - sureness / SURE)
