import math

import numpy as np
import pytest
import torch
from clouds import sphere

from hyperflow import HyperFlowError
from hyperflow.checkpoints.catalogue import bundled_paths
from hyperflow.checkpoints.loading import load
from hyperflow.model import Architecture, Network, PartsField, SphericalLogNormal, VelocityField
from hyperflow.model.network import log_density
from hyperflow.model.prior import LatentFlow
from hyperflow.model.triangulation import flows_of
from hyperflow.shapes.drawing import random_shapes


@pytest.fixture
def network():
    torch.manual_seed(0)
    return Network(Architecture(8, 32, 16, 16, 8, 6, 8, blocks=0)).double()


@pytest.fixture
def field(network):
    plain = network.decode(torch.randn(2, 8).double())
    return VelocityField((plain.weights + 0.25 * torch.randn_like(plain.weights)).detach(), plain.frames, plain.width)


def integral(log_density_at, half_width, cells, dimensions):
    axis = (torch.arange(cells).double() + 0.5) / cells * 2 * half_width - half_width
    return log_density_at(torch.cartesian_prod(*[axis] * dimensions)).exp().sum(-1) * (axis[1] - axis[0]) ** dimensions


def test_the_spherical_log_normal_integrates_to_one():
    assert integral(SphericalLogNormal(-0.5, 0.25).log_density, 2, 80, 3) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_the_radius_holds_its_share_of_the_samples(share):
    base = SphericalLogNormal(0.3, 0.4)
    radii = base.sample(50_000, torch.Generator().manual_seed(0)).norm(dim=1)
    assert (radii < base.radius_holding(share)).float().mean() == pytest.approx(share, abs=0.01)


def test_the_gaussian_match_has_the_moments_of_a_chi_distribution():
    match = SphericalLogNormal.matching_gaussian()
    radius = torch.distributions.LogNormal(match.mu, match.sigma)
    assert float(radius.mean) == pytest.approx(2 * math.sqrt(2 / math.pi))
    assert float(radius.variance) == pytest.approx(3 - 8 / math.pi)


def test_the_flowed_density_integrates_to_one(field):
    totals = integral(lambda points: log_density(field, points, SphericalLogNormal(-0.7, 0.25)), 2.2, 64, 3)
    np.testing.assert_allclose(totals, 1, atol=0.01)


def test_the_flow_inverts(field):
    points = torch.randn(50, 3).double()
    there, gained = field.flow(points)
    back, lost = field.inverse(there)
    assert (there - points).norm(dim=2).mean() > 0.1
    np.testing.assert_allclose(back, points.expand(2, -1, -1), atol=1e-5)
    np.testing.assert_allclose(gained, -lost, atol=1e-5)


def test_the_log_determinant_agrees_with_autograd(field):
    point = torch.tensor([0.3, -0.2, 0.4]).double()
    jacobians = torch.autograd.functional.jacobian(lambda x: field.flow(x[None])[0][:, 0], point)
    np.testing.assert_allclose(field.flow(point[None])[1][:, 0], jacobians.logdet(), atol=1e-5)


@pytest.mark.parametrize("backwards", [False, True])
def test_dopri5_and_its_adjoint_agree_with_the_closed_form(field, backwards):
    field.weights.requires_grad_()
    points, outcomes = torch.randn(10, 3).double(), []
    for moved, log_det in (
        field.integrate(points, backwards, 1e-8),
        (field.inverse if backwards else field.flow)(points),
    ):
        (gradient,) = torch.autograd.grad(moved.square().sum() + log_det.sum(), field.weights)
        outcomes.append(torch.cat([moved.flatten(), log_det.flatten(), gradient.flatten()]).detach())
    np.testing.assert_allclose(*outcomes, atol=1e-3)


@pytest.mark.parametrize("name", sorted(bundled_paths().keys() - {"boat", "rock", "seat"}))  # those need no solver
def test_a_bundled_models_mesh_is_the_dopri5_solution(name):
    field = flows_of(next(random_shapes(load(name, "cpu"), 0))[0])
    field = field._field() if isinstance(field, PartsField) else field
    points = torch.tensor(sphere(200) / 2).float()
    assert (field.flow(points)[0] - field.integrate(points)[0]).norm(dim=2).max() < 1e-3


def test_the_encoder_ignores_order_and_equals_plain_max_pooling(network):
    cloud, encoder = torch.randn(2, 100, 3).double(), network.encoder
    plain = encoder.posterior(encoder.channels(encoder.per_point(cloud)).amax(dim=1))[:, :8]
    shuffled = network.encode(cloud[:, torch.randperm(100)])
    torch.testing.assert_close(shuffled, plain)
    torch.testing.assert_close(*(torch.autograd.grad(z.sum(), encoder.per_point[0].weight) for z in (shuffled, plain)))


@pytest.fixture
def prior():
    torch.manual_seed(0)
    flow = LatentFlow(2, 16).double()
    torch.nn.init.normal_(flow.exit.weight, std=0.2)
    return flow


@torch.no_grad()
def test_the_latent_flows_density_integrates_to_one_and_matches_its_samples(prior):
    noise = torch.randn(20, 2).double()
    spread = torch.cartesian_prod(*[torch.linspace(-9, 9, 60).double()] * 2)
    mean = (prior.log_density(spread).softmax(0)[:, None] * spread).sum(0)
    np.testing.assert_allclose(prior.to_latent(torch.randn(20_000, 2).double()).mean(0), mean, atol=0.04)
    assert integral(prior.log_density, 9, 60, 2) == pytest.approx(1, abs=0.01)
    point = noise[:1]
    assert prior.log_density(point.expand(40_000, 2), exact=False).mean() == pytest.approx(
        prior.log_density(point).item(), abs=0.03
    )


@pytest.mark.parametrize("gain", [1e6, 1e300])
def test_a_stiff_flow_is_an_error_not_a_hang(prior, gain):
    prior.exit.weight.data *= gain
    with pytest.raises(HyperFlowError, match="too stiff"):
        prior.to_latent(torch.randn(2, 2).double())
