"""Convex parts: boxes with edges and corners cut off, as a modeller bevels them. Every face is exactly flat.

A part is the set of points behind all its planes. Its flow squares the sphere into the box, and then draws each point
in along its ray as far as the cuts, so whether a point lies in a part is known exactly. It may have one pocket, such
as a boat's deck or a truck's bed: a box, open on some sides, whose walls follow the part's cuts. A round
part, such as a wheel or a funnel, has the cuts of a regular prism about one of its axes.
"""

from functools import cache, cached_property
from itertools import product

import numpy as np
import torch
from torch import Tensor

from ..results.parts import Part
from .parts import LEAST_HALF_SIDE, PartsField, Placed, gibbs_vector, turn_matrices

DEEPEST = 0.85  # of the way from a box's edge to its centre, which must stay inside
# Each edge and corner may be cut twice. An edge's cuts stay parallel to it.
TIPS = np.repeat([tip for tip in product((-1, 0, 1), repeat=3) if np.count_nonzero(tip) > 1], 2, axis=0)
CUTS = len(TIPS)
CENTRE, HALF_SIDES, TURN, WALLS, POCKET = slice(0, 3), slice(3, 6), slice(6, 9), slice(14, 16), slice(16, 22)
SWITCHES, PRESENCE, HOLLOW, ROUND = slice(9, 14), 9, 10, slice(11, 14)  # each is on if it is positive
DEPTHS, SLANTS, ROW = slice(22, 22 + CUTS), slice(22 + CUTS, 22 + 3 * CUTS), 22 + 3 * CUTS
OPEN = 1.2  # in the part's cube: a pocket that reaches so far is open on that side
LEAST_WALL = 0.012  # a pocket has one thickness for its walls, and one for its floor
REST_SLANTS = np.resize([0.6, -0.6], CUTS)  # so that a tip's two cuts start apart


def convex_row(length: float, turn: float, switch: float, pocket: float, depth: float, slant: float) -> Tensor:
    """A value for each of a part's weights."""
    pose = [length] * 6 + [turn] * 3 + [switch] * 5
    return torch.tensor([*pose, length, length, *[pocket] * 6, *[depth] * CUTS, *[slant] * 2 * CUTS])


def usual_weights(parts: tuple[Part, ...]) -> Tensor:
    poses = np.array([[*part.centre, *np.divide(part.size, 2), *gibbs_vector(part)] for part in parts], np.float32)
    return torch.nn.functional.pad(torch.from_numpy(poses), (0, ROW - PRESENCE))


@cache
def _tables(device: torch.device) -> tuple[Tensor, ...]:
    """How slants become the logs of a cut's normal, those logs at rest, the tips, the box's sides, and round cuts."""
    basis = np.zeros((2, CUTS, 3, CUTS))
    for cut, tip in enumerate(TIPS):
        *others, _ = np.flatnonzero(tip)
        basis[range(len(others)), cut, others, cut] = 1
    tables: tuple[np.ndarray, ...] = (
        basis.reshape(2 * CUTS, -1),
        (basis.sum(axis=(0, 1)) * REST_SLANTS).ravel(),
        TIPS.T,
    )
    prisms = np.zeros((3, 3, CUTS)) + np.abs(TIPS.T) / 9  # cuts that are not needed lie far outside
    for axis, cut in zip(*np.nonzero(TIPS.T == 0), strict=True):
        prisms[axis, np.flatnonzero(TIPS[cut]), cut] = np.roll([np.sqrt(3) / 2, 1 / 2], cut)
    tables += (np.r_[np.eye(3), -np.eye(3)].T, prisms)
    return tuple(torch.tensor(each).float().to(device) for each in tables)


class Polytopes:
    """Of (..., ROW) weights. Those that are `centred`, a (...) mask, have all their cuts on both sides."""

    def __init__(self, weights: Tensor, centred: Tensor) -> None:
        basis, rest, tips, sides, prisms = _tables(weights.device)
        centres, half_sides, turns, _, walls, pockets, depths, slants = weights.split(
            [3, 3, 3, 5, 2, 6, CUTS, 2 * CUTS], -1
        )
        free, across = ~centred[..., None], torch.arange(3, device=weights.device) == 0
        self._folds = ~free & across
        self.centres, self.turns = centres * ~self._folds, turn_matrices(turns * (free | across))
        roundness, axes = weights[..., ROUND].max(dim=-1)
        self.round, half_sides = roundness > 0, LEAST_HALF_SIDE + (half_sides - LEAST_HALF_SIDE).abs()
        radial = self.round[..., None] & (torch.arange(3, device=axes.device) != axes[..., None])
        self.half_sides = torch.where(radial, (half_sides * radial).sum(dim=-1, keepdim=True) / 2, half_sides)
        normals = (slants @ basis + rest).clamp(-4, 4).exp().unflatten(-1, (3, CUTS)) * tips.abs()
        reaches = normals.sum(dim=-2, keepdim=True) * (1 - depths[..., None, :].clamp(-1, DEEPEST))
        cuts = torch.where(self.round[..., None, None], prisms[axes], normals / reaches)
        cuts = cuts * torch.where(self._folds[..., None], 1, tips)
        self.hollow, self._walls = weights[..., HOLLOW] > 0, LEAST_WALL + (walls - LEAST_WALL).abs()
        self.pockets = torch.cat([pockets[..., :3], torch.where(self._folds, pockets[..., :3], pockets[..., 3:])], -1)
        """(..., 6): how far it reaches towards each side of the cube."""
        self.facets = torch.cat([sides.expand(*cuts.shape[:-1], -1), cuts], dim=-1)
        """(..., 3, planes): in the cube from -1 to 1, a point p is inside if p . facet < 1 for each."""

    def gauges(self, cube: Tensor) -> Tensor:
        """(..., count, 1): how many times farther out than the surface points of the cube's space lie."""
        return (torch.where(self._folds[..., None, :], cube.abs(), cube) @ self.facets).amax(dim=-1, keepdim=True)

    def cube(self, points: Tensor) -> Tensor:
        return (points - self.centres[..., None, :]) @ self.turns / self.half_sides[..., None, :]

    def placed(self, cube: Tensor) -> Tensor:
        return self.centres[..., None, :] + (cube * self.half_sides[..., None, :]) @ self.turns.mT

    @cached_property
    def planes(self) -> Tensor:
        """(..., 2, 4, planes), of the part and of its pocket: unit normals and offsets, for the mirror's +X side."""
        normals = self.turns @ (self.facets / self.half_sides[..., None])
        scales = normals.square().sum(dim=-2, keepdim=True).rsqrt()
        normals = normals * scales
        offsets = -scales - (self.centres[..., None] * normals).sum(dim=-2, keepdim=True)
        sides = _tables(normals.device)[3]
        facing = (self.pockets > OPEN).to(sides)[..., None, :] @ sides.T @ self.facets[..., 6:].detach()
        walls = torch.where(facing < 0, self._walls[..., 1:, None], self._walls[..., :1, None]) - 9 * (facing > 0)
        insets = [(1 - self.pockets[..., None, :]) * scales[..., :6], walls]
        return torch.cat([normals, offsets, normals, offsets + torch.cat(insets, dim=-1)], dim=-2).unflatten(-2, (2, 4))

    def heights(self, points: Tensor) -> Tensor:
        """(..., 2, count): of (..., count, 3) points over the part and over its pocket."""
        points = torch.where(self._folds[..., None, :], points.abs(), points)[..., None, :, :]
        return (points @ self.planes[..., :3, :] + self.planes[..., 3:, :]).amax(dim=-1)


class ConvexField(PartsField):
    """Its one stage is the cutting."""

    @cached_property
    def polytopes(self) -> Polytopes:
        return Polytopes(self.weights, torch.tensor([part.is_centred for part in self.parts]).to(self.weights.device))

    def only(self, indices: list[int]) -> "ConvexField":
        return ConvexField(self.weights[:, indices], self.frames, self.width, tuple(self.parts[at] for at in indices))

    @property
    def present(self) -> Tensor:
        logits = self.weights[..., PRESENCE]
        return logits >= logits.amax(dim=1, keepdim=True).clamp(max=0)

    @property
    def centres(self) -> Tensor:
        return self.polytopes.centres

    @cached_property
    def half_sides(self) -> Tensor:
        return self.polytopes.half_sides

    def place(self, directions: Tensor, radius: float = 1.0, stages: int | None = None) -> Placed:
        box = self.polytopes
        cube = directions / (directions.abs().amax(dim=-1, keepdim=True) if stages == 0 else box.gauges(directions))
        if stages != 0 and box.hollow.any():  # what lies over a pocket sinks to its floor
            sunk = box.hollow[..., None] & (box.heights(box.placed(cube))[..., 1, :] < 0)
            mouth = box.pockets.argmax(dim=-1, keepdim=True)
            up, floor = _tables(cube.device)[3].T[mouth], -box.pockets.gather(-1, (mouth + 3) % 6)[..., None]
            cube = cube - sunk[..., None] * up * ((cube * up).sum(dim=-1, keepdim=True) - floor.clamp(min=-0.9)).relu()
            cube = cube / box.gauges(cube).clamp(min=1)
        points = box.placed(radius * cube).expand(*self.weights.shape[:2], -1, -1)
        return Placed(points, *[torch.zeros_like(points[..., 0])] * 2)

    @torch.no_grad()
    def contains(self, points: Tensor) -> Tensor:
        in_part, in_pocket = (self.polytopes.heights(points) < 0).unbind(dim=2)
        return in_part & ~(in_pocket & self.polytopes.hollow[..., None])
