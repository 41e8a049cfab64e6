"""The latent prior: a continuous flow from Gaussian noise at time 0 to latents at time 1."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from .blocks import Blocks
from .solver import State, dopri5

TIME_FREQUENCIES = 4
BLOCKS = 3


class LatentFlow(nn.Module):
    spread: Tensor
    """The noise's deviation. A briefly fitted flow falls short of the rarer latents, and this makes up for it."""

    def __init__(self, latent: int, width: int) -> None:
        super().__init__()
        self.entry = nn.Linear(latent + 2 * TIME_FREQUENCIES, width)
        self.blocks = Blocks(BLOCKS, width)
        self.exit = nn.Linear(width, latent)
        nn.init.zeros_(self.exit.weight)
        self.register_buffer("spread", torch.ones(()))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *others: Any) -> None:
        state_dict.setdefault(f"{prefix}spread", torch.ones(()))  # formats 1 and 2 had none
        super()._load_from_state_dict(state_dict, prefix, *others)

    def velocity(self, time: Tensor, latents: Tensor) -> Tensor:
        """For (batch, latent) latents at one time, or at (batch, 1) times."""
        phases = time * (math.pi / 2) * 2 ** torch.arange(TIME_FREQUENCIES, device=latents.device)
        clock = torch.cat([phases.sin(), phases.cos()], dim=-1).expand(len(latents), -1)
        velocity: Tensor = self.exit(self.blocks(self.entry(torch.cat([latents, clock], dim=1))))
        return velocity

    def to_latent(self, noise: Tensor, tolerance: float = 1e-4) -> Tensor:
        def derivative(time: Tensor, state: State) -> State:
            return (self.velocity(time, state[0]),)

        return dopri5(derivative, (self.spread * noise,), (0.0, 1.0), self.parameters(), tolerance)[0]

    def log_density(self, latents: Tensor, exact: bool = True, tolerance: float = 1e-4) -> Tensor:
        """log N(noise) minus the integral of the divergence, as (batch,).

        The exact divergence takes one backward pass for each dimension. Otherwise one random probe gives
        Hutchinson's unbiased estimate of it, which is enough for training.
        """
        if exact:
            probes = torch.eye(latents.shape[1]).to(latents)[:, None].expand(-1, *latents.shape)
        else:
            probes = torch.randn_like(latents).sign()[None]

        def derivative(time: Tensor, state: State) -> State:
            differentiable = torch.is_grad_enabled()
            with torch.enable_grad():
                position = state[0] if differentiable and state[0].requires_grad else state[0].detach().requires_grad_()
                velocity = self.velocity(time, position)
                divergence = torch.zeros_like(state[1])
                for probe in probes:
                    (row,) = torch.autograd.grad(
                        velocity, position, probe, retain_graph=True, create_graph=differentiable
                    )
                    divergence = divergence + (row * probe).sum(dim=1)
            return (velocity, divergence) if differentiable else (velocity.detach(), divergence.detach())

        start = (latents, latents.new_zeros(len(latents)))
        noise, log_det = dopri5(derivative, start, (1.0, 0.0), self.parameters(), tolerance)
        return log_det - (0.5 * ((noise / self.spread).square() + math.log(2 * math.pi)) + self.spread.log()).sum(dim=1)
