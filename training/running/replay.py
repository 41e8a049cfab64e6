"""CUDA graphs. A step is a thousand small kernels, and Python launches them slower than a card runs them."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

REHEARSALS = 3  # these fill the caches and compile the kernels, which a recording may not do


class Replayed:
    """`step(setting, *tensors)`, recorded again whenever the setting or the tensors' shapes change.

    A step must not wait for the card or copy to it, and may draw random numbers only on it.
    """

    def __init__(self, step: Callable[..., Tensor], enabled: bool) -> None:
        self._step, self._enabled = step, enabled
        self._key: Hashable = None
        self._stream = torch.cuda.Stream() if enabled else None

    def __call__(self, setting: Hashable, *tensors: Tensor) -> Tensor:
        if not self._enabled:
            return self._step(setting, *tensors)
        if (key := (setting, *(tensor.shape for tensor in tensors))) != self._key:
            self._key, self._calls, self._inputs = key, 0, [torch.empty_like(tensor) for tensor in tensors]
        for kept, tensor in zip(self._inputs, tensors, strict=True):
            kept.copy_(tensor)
        self._calls += 1
        if self._calls <= REHEARSALS:
            return self._rehearse(setting)
        if self._calls == REHEARSALS + 1:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._step(setting, *self._inputs)
        self._graph.replay()
        return self._result.clone()

    def _rehearse(self, setting: Hashable) -> Tensor:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            result = self._step(setting, *self._inputs)
        torch.cuda.synchronize()
        return result
