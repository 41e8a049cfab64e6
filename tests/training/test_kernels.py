"""Without a card, Triton's interpreter runs the kernels."""

import os

import pytest
import torch

from hyperflow.model import Architecture, Network

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton", reason="Triton exists only for Linux")

from hyperflow_training.objectives import kernels  # noqa: E402


def relative_error(found, expected):
    return float(((found - expected).norm() / expected.norm()).detach())


@pytest.mark.parametrize("width", [16, 32])
def test_the_fused_flow_and_its_gradient_match_torch(width):
    torch.manual_seed(0)
    field = Network(Architecture(stages=6, field_width=width)).to(DEVICE).decode(torch.randn(2, 64, device=DEVICE))
    weights = (field.weights.detach() + 0.15 * torch.randn_like(field.weights)).requires_grad_()
    points, pull = torch.randn(100, 3, device=DEVICE) / 2, torch.randn(2, 100, 4, device=DEVICE)

    def outcome(carrier):
        carried, log_det = carrier.flow(points)
        loss = (carried * pull[..., :3]).sum() + (log_det * pull[..., 3]).sum()
        sizes = [2 * width, width, width * width, width, 2 * width, 2]
        return carried - points, log_det, *torch.autograd.grad(loss, weights)[0].split(sizes, dim=2)

    fused, plain = outcome(kernels.FusedField(weights, field.frames, width)), outcome(field.with_weights(weights))
    assert all(relative_error(*pair) < 0.005 for pair in zip(fused, plain, strict=True))


def test_the_nearest_neighbours_are_exact_and_always_in_range():
    torch.manual_seed(0)
    queries, points = torch.randn(3, 70, 3, device=DEVICE), torch.randn(3, 101, 3, device=DEVICE)
    assert kernels.nearest_indices(queries, points).equal(torch.cdist(queries, points).argmin(dim=2))
    assert set(kernels.nearest_indices(queries * torch.nan, points).flatten().tolist()) <= set(range(101))
