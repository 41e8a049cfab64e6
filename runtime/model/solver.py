"""Adaptive solves, through torchdiffeq."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torchdiffeq import odeint_adjoint

from ..errors import HyperFlowError

State = tuple[Tensor, ...]
MAX_STEPS = 1000


def dopri5(
    derivative: Callable[[Tensor, State], State],
    state: State,
    span: tuple[float, float],
    parameters: Iterable[Tensor],
    tolerance: float,
) -> State:
    """The state at the end of `span`. Gradients reach the state and `parameters` by the adjoint method."""
    try:
        path = odeint_adjoint(
            derivative,
            state,
            state[0].new_tensor(span),
            rtol=tolerance,
            atol=tolerance,
            method="dopri5",
            # The solver keeps time in float64 unless told otherwise, and MPS has no float64.
            options={"dtype": state[0].dtype, "max_num_steps": MAX_STEPS},
            adjoint_params=tuple(parameters),
        )
    except AssertionError as error:  # torchdiffeq's way to report underflow, overflow and too many steps
        raise HyperFlowError("The model's flow is too stiff to solve: train the model again.") from error
    return tuple(torch.select(part, 0, -1) for part in path)
