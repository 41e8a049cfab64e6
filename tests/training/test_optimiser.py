import torch

from hyperflow_training.running.optimiser import Optimiser


def trained_weights(targets):
    torch.manual_seed(0)
    layer, taken = torch.nn.Linear(32, 32), []
    optimiser = Optimiser(layer.named_parameters())
    for target in targets:
        (layer(target) - target).square().mean().backward()
        taken.append(optimiser.step(1.0))
    return torch.cat([layer.weight.flatten(), layer.bias]).detach(), taken


def test_a_step_that_is_not_finite_moves_no_weight():
    good, bad = torch.ones(8, 32), torch.full((8, 32), torch.nan)
    (before, _), (after, taken) = trained_weights([good]), trained_weights([good, bad])
    assert taken == [True, False] and after.equal(before)
    recovered = trained_weights([good, bad, good])[0]
    assert recovered.isfinite().all() and not recovered.equal(before)
