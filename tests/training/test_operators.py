"""The trainers use only what MPS has: there is no Mac to try them on, so torch's own table of kernels is asked."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from clocks import ticking
from clouds import box
from operators import Recording, lacking_on_mps

from hyperflow.model import Architecture, Network
from hyperflow.results.parts import Part
from hyperflow_training.data.batches import Batches
from hyperflow_training.evaluation.validation import validate
from hyperflow_training.objectives.losses import OBJECTIVES, PartsObjective
from hyperflow_training.objectives.prior_fitting import example_latents, fit_prior, fit_sizes
from hyperflow_training.occupancy import loop
from hyperflow_training.occupancy.library import prepare_library
from hyperflow_training.running.optimiser import Optimiser
from hyperflow_training.running.starting import ROUND_BODY

CPU = torch.device("cpu")
BOXES = np.array([box(512, seed) * 0.5 for seed in range(6)], np.float32)
TABLE = (
    Part("top", (0, 0, 0.3), (1, 1, 0.1), mirrored=True),
    Part("legs", (0.4, 0, 0), (0.1, 0.1, 0.7), mirrored=True, optional=True),
)


def test_a_missing_operator_is_seen():
    with Recording() as used:
        torch.matrix_exp(torch.eye(3) + 1)
    assert lacking_on_mps(used.operators) == {"linalg_matrix_exp"}


@pytest.mark.parametrize(
    ("objective", "parts"),
    [*((each, ()) for each in OBJECTIVES.values()), (PartsObjective, TABLE), (PartsObjective, (ROUND_BODY,))],
)
def test_the_trainer_of_shapes(objective, parts):
    network, random = Network(replace(Architecture(8, 32, 32, 32, 8, 3, 8), parts=parts)), np.random.default_rng(0)
    batches = Batches(BOXES, "upright", random, CPU, BOXES, parts == (ROUND_BODY,))
    loss, optimiser = objective(network, polish=True), Optimiser(network.named_parameters())
    with Recording() as used:
        for progress, batch in zip((0, 0.5, 0.95), batches.varied(2), strict=False):
            loss(batch, progress).backward()
            optimiser.step(1)
        validate(network, BOXES[:2], "upright")
        latents, shapes = example_latents(network, batches, random, False)
        fit_sizes(network.sizes, latents, shapes, np.arange(6.0))
        fit_prior(network, latents, 6, 1, False, ticking(0.3))
        torch.cdist(batch.scans, batch.targets).argmin(dim=2)  # a card's search for neighbours
    assert len(used.operators) > 50 and not lacking_on_mps(used.operators)
    assert not used.in_float64


def test_the_trainer_of_occupancy(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "HELD_OUT_SAMPLES", 1)
    monkeypatch.setattr(loop, "has_bfloat16", lambda device: False)
    monkeypatch.setattr(loop.Run, "_save", lambda self: None)  # from the CPU, whatever the device
    prepare_library([], 30, tmp_path)
    run = loop.Run(tmp_path, CPU)
    with Recording() as used:
        run.train(1, ticking(1))
    assert len(used.operators) > 30 and not lacking_on_mps(used.operators)
    assert not used.in_float64
