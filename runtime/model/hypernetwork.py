"""The hypernetwork: from a latent to the weights of a velocity field, or of one for each part."""

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from ..results.parts import Part, are_convex
from .blocks import Blocks
from .convex import ConvexField, convex_row, usual_weights
from .field import VelocityField, layer_shapes
from .parts import POSE, POSE_REACH, PartsField, part_frames

Flows = VelocityField | PartsField
# How strongly the latent moves each of `layer_shapes`: less for the matrices that sum many inputs.
LAYER_REACH = (0.5, 0.5, 0.15, 0.5, 0.15, 0.5)
CONVEX_REACH = convex_row(length=0.04, turn=0.03, switch=1.0, pocket=0.1, depth=0.08, slant=0.25)


class Hypernetwork(nn.Module):
    frames: Tensor
    reach: Tensor

    def __init__(
        self, latent: int, width: int, rank: int, stages: int, field_width: int, blocks: int, parts: tuple[Part, ...]
    ) -> None:
        super().__init__()
        self.field_width, self.parts = field_width, parts
        sizes, flows = [rows * columns for rows, columns in layer_shapes(field_width)], max(len(parts), 1)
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
        deviations = (1.0, 0.5, field_width**-0.5, 0.0, 0.0, 0.0)  # no output yet: the flow starts near rest
        layers = [torch.randn(flows * stages, size) * std for size, std in zip(sizes, deviations, strict=True)]
        shared = torch.cat(layers, dim=1)
        reach = torch.cat([torch.full((size,), value) for size, value in zip(sizes, LAYER_REACH, strict=True)])
        if are_convex(parts):
            shared, reach = usual_weights(parts), CONVEX_REACH.clone()
        elif parts:
            shared = torch.cat([torch.zeros(flows, POSE), shared.view(flows, -1)], dim=1)
            reach = torch.cat([torch.tensor(POSE_REACH), reach.repeat(stages)])
        self.head = nn.Linear(rank, shared.numel(), bias=False)
        nn.init.normal_(self.head.weight, std=0.005)
        self.shared = nn.Parameter(shared)
        self.register_buffer("reach", reach)
        self.register_buffer("frames", part_frames(parts, stages) if parts else _stage_frames(stages))

    def forward(self, latents: Tensor, mixed_precision: bool = False) -> Flows:
        features = self.trunk[3:](self.blocks(self.trunk[:3](latents)))
        dtype = torch.bfloat16 if mixed_precision else features.dtype
        offsets = nn.functional.linear(features.to(dtype), self.head.weight.to(dtype)).view(-1, *self.shared.shape)
        return flows_from(self.shared + offsets * self.reach, self.frames, self.field_width, self.parts)


def flows_from(weights: Tensor, frames: Tensor, width: int, parts: tuple[Part, ...]) -> Flows:
    if are_convex(parts):
        return ConvexField(weights, frames, width, parts)
    return PartsField(weights, frames, width, parts) if parts else VelocityField(weights, frames, width)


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
