"""Several flows that make one shape: each carries a sphere onto one part.

A part's sphere is first squared, by tanh(k d) / tanh(k) along each axis, which gives anything from an ellipsoid
through a cylinder to a box. It is then sized, bent by a small velocity field of its own, turned and put in place.
Every step has an inverse in closed form, so whether a point lies in a part is known exactly.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from ..results.parts import BALL, TURNED, WHEEL, Part, leaders_of
from .field import VelocityField, layer_shapes

# A part's weights start with its pose, as offsets from where the part usually is.
CENTRE, LOG_SIZE, TURN, SQUARENESS, PRESENCE = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 12), 12
POSE = 13
POSE_REACH = (0.04,) * 3 + (0.12,) * 3 + (0.03,) * 3 + (0.4,) * 3 + (1.0,)
LEAST_HALF_SIDE = 0.008
ROUNDEST, SQUAREST = 0.1, 6.0  # values of k
BENDING, GENTLE_BEND, PINCHING = 0.008, 0.05, 0.004
WHEEL_SQUARENESS = (1.0, -6.0, -6.0)


class Placed(NamedTuple):
    """Each is (batch, parts, count, ...)."""

    points: Tensor
    bent_by: Tensor
    """How far the velocity field moved each point."""
    log_det: Tensor
    """Of the velocity field alone. For a turned part it is within the profile's plane."""


def part_frames(parts: tuple[Part, ...], stages: int) -> Tensor:
    """Stages slide along the part's own axes in turn. X is the first across, which is what mirroring relies on."""
    axes = (0, 2) if parts[0].form == TURNED else (0, 1, 2)
    orders = ([axis, *(other for other in range(3) if other != axis)] for axis in np.resize(axes, stages))
    return torch.stack([torch.eye(3)[order] for order in orders])


def gibbs_vector(part: Part) -> np.ndarray:
    """Its usual turn, in the form that a pose holds."""
    quaternion = Rotation.from_euler("xyz", part.turn, degrees=True).as_quat()
    return quaternion[:3] / quaternion[3]


def turn_matrices(vectors: Tensor) -> Tensor:
    """From (..., 3) Gibbs vectors, by Cayley's formula."""
    identity = torch.eye(3).to(vectors).expand(*vectors.shape, 3)
    crossing = torch.linalg.cross(identity, vectors[..., None, :].expand_as(identity))
    return identity + 2 * (crossing + crossing @ crossing) / (1 + vectors.square().sum(dim=-1))[..., None, None]


def folded(points: Tensor, parts: tuple[Part, ...]) -> Tensor:
    """Points with the shape's symmetry taken out: on one side of the mirror, or in the plane of the profile."""
    if parts and parts[0].form == TURNED:
        radii = (points[..., :2].square().sum(dim=-1, keepdim=True) + 1e-12).sqrt()
        return torch.cat([radii, torch.zeros_like(radii), points[..., 2:]], dim=-1)
    return torch.cat([points[..., :1].abs(), points[..., 1:]], dim=-1) if parts and parts[0].mirrored else points


@dataclass(frozen=True)
class _Rules:
    """What symmetry and form leave of the weights: entry i becomes signs[i] * weights[sources[i]] + homes[i]."""

    sources: Tensor
    signs: Tensor
    homes: Tensor


class PartsField:
    """The parts of a batch of shapes. `weights` is (batch, parts, pose and then the stages' weights)."""

    def __init__(self, weights: Tensor, frames: Tensor, width: int, parts: tuple[Part, ...]) -> None:
        self.weights, self.frames, self.width, self.parts = weights, frames, width, parts
        self._is_turned = parts[0].form == TURNED

    def with_weights(self, weights: Tensor) -> "PartsField":
        return type(self)(weights, self.frames, self.width, self.parts)

    def only(self, indices: list[int]) -> "PartsField":
        some = PartsField(self.weights[:, indices], self.frames, self.width, tuple(self.parts[at] for at in indices))
        some._ruled = self._ruled[:, indices]  # a wheel's size may be another's
        return some

    @property
    def present(self) -> Tensor:
        """(batch, parts): which parts each shape has."""
        required = torch.tensor([not part.optional for part in self.parts], device=self.weights.device)
        return ((self.weights[..., PRESENCE] > 0) | required)[:, leaders_of(self.parts)]

    @property
    def centres(self) -> Tensor:
        return self._ruled[..., CENTRE]

    @cached_property
    def half_sides(self) -> Tensor:
        return LEAST_HALF_SIDE + self._ruled[..., LOG_SIZE].clamp(max=0.5).exp()

    @cached_property
    def squareness(self) -> Tensor:
        return ROUNDEST + SQUAREST * torch.sigmoid(self._ruled[..., SQUARENESS] - 0.5)

    def place(self, directions: Tensor, radius: float = 1.0, stages: int | None = None) -> Placed:
        """(count, 3) unit directions on each part, after so many of the field's stages. `radius` scales the part."""
        sides, squareness = self.half_sides.flatten(0, 1)[..., None], self.squareness.flatten(0, 1)[..., None]
        start = folded(directions, self.parts) if self._is_turned else directions
        boxes = (torch.tanh(squareness * start.T) * (radius * sides / torch.tanh(squareness))).mT
        bent, log_det = (boxes, torch.zeros_like(boxes[..., 0])) if stages == 0 else self._field(stages).flow(boxes)
        bent_by = ((bent - boxes).square().sum(dim=2) + 1e-6).sqrt()
        if self._is_turned:
            bent = torch.cat([bent[..., :1] / start[:, :1] * directions[:, :2], bent[..., 2:]], dim=2)
        points = torch.baddbmm(self.centres.flatten(0, 1)[:, None], bent, self._turns.mT)
        return Placed(*(each.unflatten(0, self.weights.shape[:2]) for each in (points, bent_by, log_det)))

    def distortion(self, placed: Placed) -> Tensor:
        """(batch,): the price of bending, which keeps flat things flat, and of pinching, which makes spikes."""
        if self._is_turned:  # all of its profile comes from bending
            return PINCHING * (math.log(0.05) - placed.log_det).relu().square().mean(dim=(1, 2))
        bending = (placed.bent_by + placed.bent_by.square() / GENTLE_BEND).mean(dim=2)
        pinching = (math.log(0.5) - placed.log_det).relu().square().mean(dim=2)
        prices = BENDING * bending / self.half_sides.detach().norm(dim=2) + PINCHING * pinching
        return prices @ prices.new_tensor([part.stiffness for part in self.parts])

    @torch.no_grad()
    def contains(self, points: Tensor) -> Tensor:
        """(batch, parts, count): whether each part holds its (batch, parts or 1, count, 3) points."""
        points = folded(points, self.parts) if self._is_turned else points
        local = (points - self.centres[:, :, None]).flatten(0, 1) @ self._turns
        boxes = self._field().inverse(local)[0].mT / self.half_sides.flatten(0, 1)[..., None]
        squareness = self.squareness.flatten(0, 1)[..., None]
        directions = torch.atanh((boxes * torch.tanh(squareness)).clamp(-1, 1)) / squareness
        return (directions.square().sum(dim=1) < 1).unflatten(0, self.weights.shape[:2])

    def _field(self, stages: int | None = None) -> VelocityField:
        weights = self._ruled[..., POSE:].flatten(0, 1).unflatten(1, (len(self.frames), -1))
        return VelocityField(weights[:, :stages], self.frames[:stages], self.width)

    @cached_property
    def _ruled(self) -> Tensor:
        rules = _rules(self.parts, len(self.frames), self.width, self.weights.device)
        chosen = self.weights.flatten(1).index_select(1, rules.sources).view_as(self.weights)
        return torch.addcmul(rules.homes, chosen, rules.signs)

    @cached_property
    def _turns(self) -> Tensor:
        return turn_matrices(self._ruled[..., TURN].flatten(0, 1))


@lru_cache(maxsize=256)
def _rules(parts: tuple[Part, ...], stages: int, width: int, device: torch.device) -> _Rules:
    sizes = [rows * columns for rows, columns in layer_shapes(width)]
    sources = np.arange(len(parts) * (POSE + stages * sum(sizes))).reshape(len(parts), -1)
    signs, homes = np.ones(sources.shape, np.float32), np.zeros(sources.shape, np.float32)
    for part, source, sign, home in zip(parts, sources, signs, homes, strict=True):
        home[CENTRE], home[LOG_SIZE], home[TURN] = part.centre, np.log(np.divide(part.size, 2)), gibbs_vector(part)
        if part.is_centred:
            sign[CENTRE][0] = sign[TURN][1:] = home[TURN][1:] = 0
        if part.form == TURNED:
            sign[CENTRE][:2] = sign[TURN] = home[CENTRE][:2] = home[TURN] = 0
        if part.form == BALL:
            source[LOG_SIZE], home[LOG_SIZE], home[SQUARENESS] = (
                source[LOG_SIZE][0],
                home[LOG_SIZE][0],
                WHEEL_SQUARENESS[1],
            )
            sign[TURN] = sign[SQUARENESS] = sign[POSE:] = 0
        elif part.form == WHEEL:
            first = sources[[each.form for each in parts].index(WHEEL)]  # all wheels follow it, but for their Y
            source[LOG_SIZE], home[LOG_SIZE][2] = first[LOG_SIZE][[0, 1, 1]], home[LOG_SIZE][1]
            source[CENTRE][::2] = first[CENTRE][::2]
            sign[TURN] = sign[SQUARENESS] = sign[POSE:] = 0
            home[SQUARENESS] = WHEEL_SQUARENESS
        elif part.is_centred or part.form == TURNED:
            for stage, frame in enumerate(part_frames(parts, stages)):
                rows = (each[POSE:].reshape(stages, -1)[stage] for each in (source, sign))
                layer_sources, layer_signs = (np.split(row, np.cumsum(sizes)) for row in rows)
                _make_symmetric(layer_sources, layer_signs, width, along_x=bool(frame[0, 0]))
    return _Rules(*(torch.tensor(each, device=device) for each in (sources.ravel(), signs, homes)))


def _make_symmetric(sources: list[np.ndarray], signs: list[np.ndarray], width: int, along_x: bool) -> None:
    """A stage along X may stretch but not drift. In the others, hidden units come in pairs that see x and -x."""
    half = width // 2
    if along_x:
        signs[4][width:] = signs[5][1:] = 0
        return
    for layer in (sources[0].reshape(width, 2), sources[1], sources[2].reshape(width, width).T):
        layer[half:] = layer[:half]
    signs[0].reshape(width, 2)[half:, 0] = -1
