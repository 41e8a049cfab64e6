"""The hypernetwork: from a latent to the weights of a velocity field."""

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from .blocks import Blocks
from .field import VelocityField, layer_shapes

# How strongly the latent moves each of `layer_shapes`: less for the matrices that sum many inputs.
LAYER_REACH = (0.5, 0.5, 0.15, 0.5, 0.15, 0.5)


class Hypernetwork(nn.Module):
    frames: Tensor
    reach: Tensor

    def __init__(self, latent: int, width: int, rank: int, stages: int, field_width: int, blocks: int) -> None:
        super().__init__()
        self.field_width = field_width
        sizes = [rows * columns for rows, columns in layer_shapes(field_width)]
        self.trunk = nn.Sequential(
            nn.Linear(latent, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, rank),
            nn.SiLU(),
            nn.LayerNorm(rank, elementwise_affine=False),
        )
        self.blocks = Blocks(blocks, width)
        self.head = nn.Linear(rank, stages * sum(sizes), bias=False)
        nn.init.normal_(self.head.weight, std=0.005)
        deviations = (1.0, 0.5, field_width**-0.5, 0.0, 0.0, 0.0)  # no output yet: the flow starts near rest
        self.shared = nn.Parameter(
            torch.cat([torch.randn(stages, size) * std for size, std in zip(sizes, deviations, strict=True)], dim=1)
        )
        reach = [torch.full((size,), value) for size, value in zip(sizes, LAYER_REACH, strict=True)]
        self.register_buffer("reach", torch.cat(reach))
        self.register_buffer("frames", _stage_frames(stages))

    def forward(self, latents: Tensor, mixed_precision: bool = False) -> VelocityField:
        features = self.trunk[3:](self.blocks(self.trunk[:3](latents)))
        dtype = torch.bfloat16 if mixed_precision else features.dtype
        offsets = nn.functional.linear(features.to(dtype), self.head.weight.to(dtype)).view(-1, *self.shared.shape)
        return VelocityField(self.shared + offsets * self.reach, self.frames, self.field_width)


def _stage_frames(stages: int) -> Tensor:
    """Three oblique directions, then Y, X and Z, in turn. Ending on the axes suits man-made shapes."""
    frames = []
    for stage in range(stages):
        from_end = (stages - 1 - stage) % 6
        if from_end < 3:
            frames.append(torch.eye(3).roll(1 - from_end, dims=0))
        else:
            frames.append(torch.tensor(Rotation.random(None, stage).as_matrix(), dtype=torch.float32))
    return torch.stack(frames)
