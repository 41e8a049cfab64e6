"""Muon for the hidden matrices and convolutions, and Adam for the rest."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

ADAM_RATE = 1e-3
MUON_RATE = 3e-3
MUON_DECAY = 0.02
MOMENTUM = 0.9
MAX_GRADIENT_NORM = 0.3
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Optimiser:
    """`torch.optim.Muon` would do, but it always works in bfloat16, which most laptops' CPUs emulate."""

    def __init__(self, parameters: Iterable[tuple[str, nn.Parameter]], bfloat16: bool = False) -> None:
        self._parameters = dict(parameters)
        self._dtype = torch.bfloat16 if bfloat16 else torch.float32
        self._momenta = {
            name: torch.zeros_like(weight)
            for name, weight in self._parameters.items()
            if weight.ndim == 5 or (weight.ndim == 2 and min(weight.shape) >= 32 and max(weight.shape) <= 1024)
        }
        self._others = {name: weight for name, weight in self._parameters.items() if name not in self._momenta}
        self._adam = torch.optim.Adam(self._others.values(), ADAM_RATE, (MOMENTUM, 0.98), fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> bool:
        """Use up the gradients, at `rate` times the full rates. Gives whether they were finite, and so were used."""
        weights = {name: weight for name, weight in self._parameters.items() if weight.grad is not None}
        if finite := bool(nn.utils.clip_grad_norm_(weights.values(), MAX_GRADIENT_NORM).isfinite()):
            for name in weights.keys() & self._momenta.keys():
                self._descend(weights[name], self._momenta[name], MUON_RATE * rate)
            self._adam.param_groups[0]["lr"] = ADAM_RATE * rate
            self._adam.step()
        for weight in weights.values():
            weight.grad = None
        return finite

    def _descend(self, weight: Tensor, momentum: Tensor, rate: float) -> None:
        assert weight.grad is not None
        momentum.lerp_(weight.grad, 1 - MOMENTUM)
        direction = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM).to(self._dtype).flatten(1))
        like_adam = 0.2 * max(direction.shape) ** 0.5
        weight.mul_(1 - MUON_DECAY * rate).add_(direction.reshape(weight.shape), alpha=-rate * like_adam)

    def state(self) -> dict[str, Tensor]:
        tensors = {f"{name}/muon": momentum for name, momentum in self._momenta.items()}
        for name, weight in self._others.items():
            tensors |= {f"{name}/{kind}": value for kind, value in self._adam.state.get(weight, {}).items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for key, value in tensors.items():
            name, kind = key.split("/")
            weight = self._parameters[name]
            if kind == "muon":
                self._momenta[name].copy_(value)
            else:
                self._adam.state[weight][kind] = value.to(weight.device, copy=True)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    # An idle unit's momentum fades into denormal numbers, on which a CPU is many times slower.
    matrix = nn.functional.hardshrink(matrix / (matrix.norm() + 1e-12), 1e-9)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
