import pytest
import torch

from hyperflow_training.running.accelerator import Abilities
from hyperflow_training.running.optimiser import Optimiser
from hyperflow_training.running.replay import Replayed


def trained_weights(device, replayed, targets):
    torch.manual_seed(0)
    layer = torch.nn.Linear(32, 32).to(device)
    optimiser = Optimiser(layer.named_parameters(), Abilities(graphs=replayed))

    def step(gain, rate, target):
        (layer(target.flip(1)) * gain - target).square().mean().backward()
        return optimiser.step(rate)

    learn = Replayed(step, replayed)
    taken = [learn(1 + i // 10, torch.tensor(1 - i / 40, device=device), t.to(device)) for i, t in enumerate(targets)]
    return torch.cat([layer.weight.flatten(), layer.bias]).detach().cpu(), [bool(each) for each in taken]


def test_a_step_that_is_not_finite_moves_no_weight():
    good, bad = torch.ones(8, 32), torch.full((8, 32), torch.nan)
    (before, _), (after, taken) = (trained_weights("cpu", False, targets) for targets in ([good], [good, bad]))
    assert taken == [True, False] and after.equal(before)
    recovered = trained_weights("cpu", False, [good, bad, good])[0]
    assert recovered.isfinite().all() and not recovered.equal(before)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no NVIDIA card")
def test_replayed_steps_do_what_plain_ones_do():
    targets = torch.randn(25, 64, 32, generator=torch.Generator().manual_seed(0))
    targets[17] = torch.nan
    (plain, _), (replayed, taken) = (trained_weights("cuda", flag, targets) for flag in (False, True))
    torch.testing.assert_close(replayed, plain)
    assert taken == [index != 17 for index in range(25)]
