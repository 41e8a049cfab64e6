"""Terms that the fits of parts and of profiles share."""

from torch import Tensor

# Small parts, such as wheels and engines, hold few points. Squaring their distance makes them count.
SMALL_PART, MISSING_WEIGHT = 0.15, 25.0
NEAR, FAR = 0.02, 0.06  # nearer surface is not shrunk, or thin parts would waste away
INWARDS = -0.15  # a sheet is seen from both sides, so its outward vectors are shorter than this, and it has no inside


def missing_cost(distances: Tensor) -> Tensor:
    return distances + distances.clamp(max=SMALL_PART).square() * MISSING_WEIGHT


def inside_of(offsets: Tensor, outward: Tensor) -> Tensor:
    """Whether places lie inside an object, from their offsets to its nearest points and their outward vectors."""
    offsets = offsets.detach()
    return (offsets * outward).sum(dim=-1) < INWARDS * offsets.norm(dim=-1)


def pressure(points: Tensor, normals: Tensor, gaps: Tensor) -> Tensor:
    """Zero, with a gradient that presses in what is far from the cloud. The nearest points would only pull it aside."""
    heights = (points * normals).sum(dim=-1)
    return (heights - heights.detach()) * ((gaps.detach() - NEAR) / (FAR - NEAR)).clamp(0, 1)
