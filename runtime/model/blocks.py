"""Residual blocks, which give each of the networks its depth."""

from torch import Tensor, nn


class Blocks(nn.ModuleList):
    def __init__(self, count: int, width: int) -> None:
        super().__init__(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
            for _ in range(count)
        )

    def forward(self, hidden: Tensor) -> Tensor:
        for block in self:
            hidden = hidden + block(hidden)
        return hidden
