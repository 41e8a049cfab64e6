import numpy as np
import pytest
import torch
from clouds import box, sphere

from hyperflow.model.devices import choose_device
from hyperflow_training.data.batches import Batches
from hyperflow_training.data.flaws import flawed_scans

DEVICE = choose_device()
BOXES = np.array([box(2000, seed) * [0.8, 0.2, 0.5] for seed in range(6)], np.float16)


@pytest.mark.parametrize(("frame", "order"), [("upright", [1, 2, 0]), ("principal", [0, 1, 2])])
def test_scans_lie_on_their_targets_in_the_models_frame(frame, order):
    torch.manual_seed(0)
    scans, targets, *_ = next(Batches(BOXES, frame, np.random.default_rng(0), DEVICE).varied(64))
    gaps = torch.cdist(scans, targets).amin(dim=2).mean(dim=1)
    assert gaps.median() < 0.03 < gaps.max()
    assert targets.std(dim=1).mean(dim=0).argsort().tolist() == order
    torch.testing.assert_close(targets.norm(dim=2).amax(dim=1).cpu(), torch.ones(64))


def test_flawed_scans_are_noisy_and_some_lack_a_side():
    torch.manual_seed(0)
    balls = torch.tensor(sphere(4000), dtype=torch.float32, device=DEVICE).expand(60, -1, -1)
    scans = flawed_scans(balls, 500, np.random.default_rng(0))
    assert 0.005 < (scans.norm(dim=2) - 1).std() < 0.02
    assert 5 < (scans.mean(dim=1).norm(dim=1) > 0.2).sum() < 30
