"""Fitting the latent flow to the encoder's latents by flow matching, which needs no solver."""

import copy
import time

import numpy as np
import torch

from hyperflow.model import Network

from ..data.batches import Batches
from ..running.optimiser import Optimiser

BATCH_SIZE = 256
ENCODINGS_PER_SHAPE = 8
MAX_EPOCHS = 6000  # with more, a small data set is only learnt by heart


def fit_prior(network: Network, batches: Batches, seconds: float, random: np.random.Generator, bfloat16: bool) -> None:
    start = time.monotonic()
    order = np.tile(random.permutation(len(batches.shapes)), ENCODINGS_PER_SHAPE)
    encoded = []
    with torch.no_grad():
        for indices in np.array_split(order, len(order) // 128 + 1):
            encoded.append(network.encoder(batches.clean(indices)[0], bfloat16)[0])
            if time.monotonic() - start > seconds / 4:
                break
    latents = torch.cat(encoded)
    prior = copy.deepcopy(network.prior)  # DistributedDataParallel watches the original, and would expect gradients
    optimiser, max_steps = Optimiser(prior.named_parameters(), bfloat16), MAX_EPOCHS * len(batches.shapes) // BATCH_SIZE
    for step in range(max_steps):
        progress = max((time.monotonic() - start) / seconds, step / max_steps)
        if progress >= 1:
            break
        ends = latents[torch.randint(len(latents), (BATCH_SIZE,), device=latents.device)]
        noise, moment = torch.randn_like(ends), torch.rand_like(ends[:, :1])
        with torch.autocast(latents.device.type, torch.bfloat16, enabled=bfloat16):
            velocity = prior.velocity(moment, torch.lerp(noise, ends, moment))
        (velocity - (ends - noise)).square().mean().backward()
        optimiser.step(1 - progress)
    network.prior.load_state_dict(prior.state_dict())
