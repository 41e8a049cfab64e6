"""The PointNet variational encoder."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from .blocks import Blocks

INITIAL_LOG_DEVIATION = -3.0


class Encoder(nn.Module):
    def __init__(self, width: int, latent: int, blocks: int) -> None:
        super().__init__()
        self.per_point = nn.Sequential(
            nn.Linear(3, width // 4), nn.ReLU(), nn.Linear(width // 4, width // 2), nn.ReLU()
        )
        self.channels = nn.Linear(width // 2, width, bias=False)
        self.posterior = nn.Sequential(
            nn.LayerNorm(width, elementwise_affine=False),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 2 * latent),
        )
        self.blocks = Blocks(blocks, width)

    def forward(self, clouds: Tensor, mixed_precision: bool = False) -> tuple[Tensor, Tensor]:
        """The latent's mean and log deviation, each (batch, latent), for (batch, count, 3) clouds.

        Max-pooling keeps one point for each channel, so only those points go through the backward pass.
        """
        with torch.autocast(clouds.device.type, torch.bfloat16) if mixed_precision else nullcontext():
            if torch.is_grad_enabled():
                winners = clouds.gather(1, self._winners(clouds)[..., None].expand(-1, -1, 3))
                pooled = (self.per_point(winners) * self.channels.weight).sum(dim=2)
            else:
                pooled = self.channels(self.per_point(clouds)).amax(dim=1).to(clouds.dtype)
        mean, log_deviation = self.posterior[2:](self.blocks(self.posterior[:2](pooled))).chunk(2, dim=1)
        return mean, log_deviation + INITIAL_LOG_DEVIATION

    @torch.no_grad()
    def _winners(self, clouds: Tensor) -> Tensor:
        # `@` would fold the batch and transpose the result, which takes longer than the product.
        winners = (
            torch.bmm(self.channels.weight.expand(len(clouds), -1, -1), self.per_point(clouds).mT).max(dim=2).indices
        )
        torch.clear_autocast_cache()  # weights cast here carry no gradient, and must not be reused
        return winners
