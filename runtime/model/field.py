"""One shape's velocity field, and its flow.

Time is cut into stages. In each, points slide along one direction. With s the coordinate along it and
u the two across it, a small network gives a rate a(u) and a drift b(u), and for 0 <= t <= 1

    ds/dt = a (s - t b) + b,        so that        s(t) = exp(a t) s(0) + t b.

Since u stands still, one step of the network solves a stage exactly, in either direction, and the
divergence is a. No step size can fold the surface, and training has no solver error to exploit.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import silu

from .solver import State, dopri5

MAX_RATE = 2.0  # a stage stretches or squeezes by at most exp(MAX_RATE)
# Gains that let one learning rate suit all weights.
INPUT_GAIN = 3.0
OUTPUT_GAIN = 0.2


def layer_shapes(width: int) -> list[tuple[int, int]]:
    """The weight and the bias of each layer of a stage's 2-width-width-2 network, in stored order."""
    return [(width, 2), (width, 1), (width, width), (width, 1), (2, width), (2, 1)]


class VelocityField:
    """The fields of a batch of shapes.

    `weights` is (batch, stages, weights of a stage). `frames` is (stages, 3, 3): orthonormal rows, of which
    the first is the stage's direction. Points are (batch, count, 3), or (count, 3) if all shapes share them.
    """

    def __init__(self, weights: Tensor, frames: Tensor, width: int) -> None:
        self.weights, self.frames, self.width = weights, frames, width

    def with_weights(self, weights: Tensor) -> "VelocityField":
        return VelocityField(weights, self.frames, self.width)

    def flow(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Carry points from the sphere's space to the object's. Also gives log |det| of that map."""
        return self._carry(points, backwards=False)

    def inverse(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Carry points from the object's space to the sphere's. Also gives log |det| of that map."""
        return self._carry(points, backwards=True)

    def integrate(self, points: Tensor, backwards: bool = False, tolerance: float = 1e-6) -> tuple[Tensor, Tensor]:
        """What `flow` and `inverse` give, by dopri5 on the velocity itself: the reference for both."""
        columns = self._columns(points)
        state: State = (columns, torch.zeros_like(columns[:, 0]))
        for stage in self._order(backwards):
            span = (1.0, 0.0) if backwards else (0.0, 1.0)
            state = dopri5(partial(self._velocity_and_divergence, stage), state, span, [self.weights], tolerance)
        return state[0].mT, state[1]

    def _velocity_and_divergence(self, stage: int, time: Tensor, state: State) -> State:
        along, across = (self.frames[stage] @ state[0]).split([1, 2], dim=1)
        rate, drift = _rate_and_drift(self._layers()[stage], across)
        speed = rate * (along - time * drift) + drift
        return self.frames[stage, 0, :, None] * speed, rate[:, 0]

    def _carry(self, points: Tensor, backwards: bool) -> tuple[Tensor, Tensor]:
        columns, layers = self._columns(points), self._layers()
        frame = torch.eye(3, dtype=columns.dtype, device=columns.device)
        log_det = torch.zeros_like(columns[:, :1])
        for stage in self._order(backwards):
            turn, frame = self.frames[stage] @ frame.T, self.frames[stage]
            along, across = torch.bmm(turn.expand(len(columns), 3, 3), columns).split([1, 2], dim=1)
            rate, drift = _rate_and_drift(layers[stage], across)
            if backwards:
                along, log_det = (along - drift) * torch.exp(-rate), log_det - rate
            else:
                along, log_det = along * torch.exp(rate) + drift, log_det + rate
            columns = torch.cat([along, across], dim=1)
        return columns.mT @ frame, log_det[:, 0]

    def _columns(self, points: Tensor) -> Tensor:
        """(batch, 3, count): with points last, the narrow products vectorise."""
        return points.expand(len(self.weights), -1, 3).mT

    def _order(self, backwards: bool) -> range:
        return range(len(self.frames))[:: -1 if backwards else 1]

    def _layers(self) -> list[tuple[Tensor, ...]]:
        shapes = layer_shapes(self.width)
        parts = self.weights.transpose(0, 1).split([rows * columns for rows, columns in shapes], dim=2)
        gains = (INPUT_GAIN, 1, 1, 1, OUTPUT_GAIN, OUTPUT_GAIN)
        by_kind = [(part * gain).unflatten(2, shape) for part, gain, shape in zip(parts, gains, shapes, strict=True)]
        return list(zip(*(kind.contiguous().unbind() for kind in by_kind), strict=True))


def _rate_and_drift(layers: tuple[Tensor, ...], across: Tensor) -> tuple[Tensor, Tensor]:
    weight_in, bias_in, weight_mid, bias_mid, weight_out, bias_out = layers
    hidden = silu(torch.baddbmm(bias_in, weight_in, across))
    hidden = silu(torch.baddbmm(bias_mid, weight_mid, hidden))
    rate, drift = torch.baddbmm(bias_out, weight_out, hidden).split(1, dim=1)
    return MAX_RATE * torch.tanh(rate), drift
