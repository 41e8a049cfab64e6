"""Fitting to the encoder's latents: the latent flow, by flow matching, which needs no solver; and the shapes' sizes."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hyperflow.model import Network
from hyperflow.model.prior import LatentFlow
from hyperflow.model.sizes import Sizes

from ..data.batches import Batches
from ..data.convex_batches import FEW_SHAPES, ConvexBatches
from ..running.optimiser import Optimiser

BATCH_SIZE = 256
LEAST_ENCODINGS, MOST_ENCODINGS = 1500, 6000
SIZE_STEPS, SIZE_RATE = 600, 0.01
KIN, BLENDS = 4, 20_000
MANY_SHAPES = 300  # fewer are also given new proportions, which with more only blur the common kinds
MAX_SPREAD = 1.2
MAX_EPOCHS = 6000  # with more, a small data set is only learnt by heart


@torch.no_grad()
def example_latents(
    network: Network, batches: Batches | ConvexBatches, random: np.random.Generator, bfloat16: bool
) -> tuple[Tensor, sparse.csr_array]:
    """Latents like those that are to be generated, and for each the share of every shape in it."""
    count = len(batches.shapes)
    # Between two shapes' convex parts lies no sound shape, so those vary only in their proportions.
    blended = count < FEW_SHAPES and not isinstance(batches, ConvexBatches)
    order = np.resize(random.permutation(batches.taught), LEAST_ENCODINGS if blended else MOST_ENCODINGS)
    groups = np.array_split(order, len(order) // 128 + 1)
    scans = (batches.clean(indices, reshaped=count < MANY_SHAPES).scans for indices in groups)
    latents, shapes = (
        torch.cat([network.posterior(each, bfloat16)[0] for each in scans]),
        sparse.eye_array(count, format="csr")[order],
    )
    if not blended:
        return latents, shapes
    starts, ends = _kin(latents, order, random)
    shares = random.beta(2, 2, (BLENDS, 1))
    mixed = shapes[starts] * (1 - shares) + shapes[ends] * shares
    return torch.lerp(latents[starts], latents[ends], latents.new_tensor(shares)), mixed.tocsr()


def fit_sizes(sizes: Sizes, latents: Tensor, shapes: sparse.csr_array, log_sizes: np.ndarray) -> None:
    fitted = Sizes(latents.shape[1]).to(latents.device)  # DistributedDataParallel would expect gradients in the other
    wanted, optimiser = latents.new_tensor(shapes @ log_sizes), torch.optim.Adam(fitted.parameters())
    for step in range(SIZE_STEPS * bool(log_sizes.any())):
        rows = torch.randint(len(latents), (BATCH_SIZE,), device=latents.device)
        optimiser.param_groups[0]["lr"] = SIZE_RATE * (1 - step / SIZE_STEPS)
        optimiser.zero_grad()
        (fitted(latents[rows]) - wanted[rows]).square().mean().backward()
        optimiser.step()
    sizes.load_state_dict(fitted.state_dict())


def fit_prior(
    network: Network, latents: Tensor, count: int, seconds: float, bfloat16: bool, clock: Callable[[], float]
) -> None:
    """To latents that come from `count` shapes."""
    start = clock()
    prior = copy.deepcopy(network.prior)
    optimiser, max_steps = (
        Optimiser(prior.named_parameters(), bfloat16),
        MAX_EPOCHS * max(count, FEW_SHAPES) // BATCH_SIZE,
    )
    for step in range(max_steps):
        progress = max((clock() - start) / seconds, step / max_steps)
        if progress >= 1:
            break
        ends = latents[torch.randint(len(latents), (BATCH_SIZE,), device=latents.device)]
        noise, moment = torch.randn_like(ends), torch.rand_like(ends[:, :1])
        with torch.autocast(latents.device.type, torch.bfloat16, enabled=bfloat16):
            velocity = prior.velocity(moment, torch.lerp(noise, ends, moment))
        (velocity - (ends - noise)).square().mean().backward()
        optimiser.step(1 - progress)
    _calibrate(prior, latents)
    network.prior.load_state_dict(prior.state_dict())


@torch.no_grad()
def _calibrate(prior: LatentFlow, latents: Tensor) -> None:
    """Widen the noise until the flow's latents lie as far from their middle as the encoder's do."""
    middle, noise = latents.mean(dim=0), torch.randn(BATCH_SIZE, latents.shape[1], device=latents.device)
    prior.spread.fill_(1)
    for _ in range(3):
        ours, theirs = ((each - middle).norm(dim=1).mean() for each in (prior.to_latent(noise, 1e-2), latents))
        prior.spread.mul_(theirs / ours).clamp_(1, MAX_SPREAD)


def _kin(latents: Tensor, shapes: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Pairs of rows, of like shapes, to blend. Given few shapes, a prior would only recall them."""
    members = [np.flatnonzero(shapes == shape) for shape in np.unique(shapes)]
    means = torch.stack([latents[rows].mean(dim=0) for rows in members])
    kin = torch.cdist(means, means).argsort(dim=1)[:, 1 : KIN + 1].cpu().numpy()
    firsts = random.integers(len(members), size=BLENDS)
    seconds = kin[firsts, random.integers(kin.shape[1], size=BLENDS)]
    counts, rows = np.array([len(each) for each in members]), np.concatenate(members)
    return [rows[(counts.cumsum() - counts)[each] + random.integers(counts[each])] for each in (firsts, seconds)]
