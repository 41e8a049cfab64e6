"""Muon for the hidden matrices and convolutions, and Adam for the rest."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from .accelerator import Abilities

ADAM_RATE = 1e-3
MUON_RATE = 3e-3
MUON_DECAY = 0.02
MOMENTUM = 0.9
MAX_GRADIENT_NORM = 0.3
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Optimiser:
    """`torch.optim.Muon` would do, but it always works in bfloat16, which most laptops' CPUs emulate."""

    def __init__(self, parameters: Iterable[tuple[str, nn.Parameter]], abilities: Abilities) -> None:
        self._parameters = dict(parameters)
        self._dtype = torch.bfloat16 if abilities.bfloat16 else torch.float32
        self._momenta = {
            name: torch.zeros_like(weight)
            for name, weight in self._parameters.items()
            if weight.ndim == 5 or (weight.ndim == 2 and min(weight.shape) >= 32 and max(weight.shape) <= 1024)
        }
        self._others = {name: weight for name, weight in self._parameters.items() if name not in self._momenta}
        device = next(iter(self._parameters.values())).device
        self._adam_rate = torch.zeros((), device=device)  # a tensor, so that a replayed step follows it
        self._adam = torch.optim.Adam(
            self._others.values(), self._adam_rate, (MOMENTUM, 0.98), fused=True, capturable=abilities.graphs
        )

    @torch.no_grad()
    def step(self, rate: Tensor) -> Tensor:
        """Use up the gradients, at `rate` times the full rates. If they are not finite, no weight moves.

        It says whether they were. It never branches on that, so that a CUDA graph can replay it.
        """
        weights = {name: weight for name, weight in self._parameters.items() if weight.grad is not None}
        finite = nn.utils.clip_grad_norm_(weights.values(), MAX_GRADIENT_NORM).isfinite()
        rate = rate * finite
        shrinking, descent = 1 - MUON_RATE * MUON_DECAY * rate, -MUON_RATE * 0.2 * rate
        for name, weight in weights.items():
            assert weight.grad is not None
            gradient = weight.grad.nan_to_num_(0, 0, 0)
            if name in self._momenta:
                momentum = self._momenta[name].lerp_(gradient, 1 - MOMENTUM)
                direction = _orthogonalised(gradient.lerp(momentum, MOMENTUM).to(self._dtype).flatten(1))
                scale = max(direction.shape) ** 0.5
                weight.mul_(shrinking).addcmul_(direction.reshape(weight.shape), descent, value=scale)
        self._adam_rate.copy_(ADAM_RATE * rate)
        self._adam.step()
        for weight in weights.values():
            weight.grad = None
        return finite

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
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
