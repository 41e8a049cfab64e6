import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from clocks import ticking
from clouds import FIXTURES, box

import hyperflow
from hyperflow.checkpoints.checkpoint import load_model
from hyperflow.model import Architecture, Network
from hyperflow_training.data.batches import Batches
from hyperflow_training.evaluation import evaluation_command
from hyperflow_training.evaluation.validation import ERROR, LOG_LIKELIHOOD, validate
from hyperflow_training.objectives.losses import OBJECTIVES, SurfaceObjective
from hyperflow_training.running import loop, process_group, training_command
from hyperflow_training.running.optimiser import Optimiser
from hyperflow_training.running.process_group import ProcessGroup
from hyperflow_training.running.state import STATE_VERSION, load_state, save_state

SMALL = FIXTURES / "model_1.safetensors"
BOXES = np.array(
    [box(512, seed) * np.random.default_rng(seed).uniform([0.8, 0.3, 0.1], [1, 0.4, 0.2]) for seed in range(12)]
)


def train(arguments):
    return training_command.main(arguments, ticking(0.25))


@pytest.fixture
def command(tmp_path):
    np.savez(tmp_path / "boxes.npz", train=BOXES[:8], test=BOXES[8:])
    return [
        str(tmp_path / "boxes.npz"),
        "-o",
        str(tmp_path / "mine.safetensors"),
        "--minutes",
        "0.02",
        "--from",
        str(SMALL),
        "--batch-size",
        "2",
    ]


@pytest.mark.parametrize(
    ("objective", "polish", "score", "sign"),
    [("surface", False, ERROR, 1), ("surface", True, ERROR, 1), ("likelihood", False, LOG_LIKELIHOOD, -1)],
)
def test_each_objective_learns(objective, polish, score, sign):
    torch.manual_seed(0)
    network, random = Network(Architecture(8, 32, 16, 32, 8, 6, 8)), np.random.default_rng(0)
    batches, loss = (
        Batches(BOXES[:8], "upright", random, network.device),
        OBJECTIVES[objective](network, polish=polish),
    )
    optimiser, before = (
        Optimiser(network.named_parameters()),
        validate(network, BOXES[8:], "upright")[score],
    )
    for step, batch in zip(range(80), batches.varied(4), strict=False):
        loss(batch, step / 80).backward()
        assert optimiser.step(1.5 * (1 - step / 80))
    assert sign * validate(network, BOXES[8:], "upright")[score] < 0.6 * sign * before


def test_a_run_leaves_a_model_with_its_card_and_pictures(command, tmp_path):
    assert train([*command, "--commercial-use"]) == 0
    card = load_model(tmp_path / "mine.safetensors").card
    assert "boxes.npz -o mine.safetensors" in card.command and str(tmp_path) not in card.command
    assert not card.commercial_use and "fine-tuned from model_1" in card.terms
    assert {"curves.png", "samples.png"} < {path.name for path in (tmp_path / "mine.training").iterdir()}
    assert len(hyperflow.generate(tmp_path / "mine.safetensors", faces=100)[0].faces) == 100


def test_a_finished_run_is_not_replaced_and_locked_pictures_end_none(command, tmp_path, monkeypatch, capsys):
    def replace_unless_locked(source, target, replace=Path.replace):
        if target.suffix == ".png":
            raise PermissionError(13, "It is being used by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    assert train(command) == 0 and "Training goes on" in capsys.readouterr().out
    before = (tmp_path / "mine.training/state.safetensors").read_bytes()
    assert train(command) == 1 and "finished run" in capsys.readouterr().err
    assert (tmp_path / "mine.training/state.safetensors").read_bytes() == before


def test_shapes_stay_upright_when_the_parent_took_any_pose(command, tmp_path):
    assert train([*command, "--from", "objects"]) == 0
    assert load_model(tmp_path / "mine.safetensors").frame == "upright"


def fail_at(monkeypatch, step, failure):
    forward, calls = SurfaceObjective.forward, iter(range(10**6))
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVES_PER_PREVIEW", 1)
    monkeypatch.setattr(
        SurfaceObjective, "forward", lambda *given: (failure if next(calls) >= step else float)(1) * forward(*given)
    )


def test_an_interrupted_run_is_kept_and_resumed(command, tmp_path, monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        fail_at(patch, 3, interrupt)
        assert train([*command, "--minutes", "5"]) == 130
    stopped = load_state(tmp_path / "mine.training/state.safetensors")
    assert stopped.steps == 3 and stopped.optimiser
    assert train(command) == 1 and "--resume" in capsys.readouterr().err
    assert train([*command, "--resume", "--minutes", str(stopped.seconds / 60 + 0.03)]) == 0
    finished = load_state(tmp_path / "mine.training/state.safetensors")
    assert finished.finished and finished.steps > 3 and finished.history[:3] == stopped.history


def test_a_run_goes_on_on_the_cpu_when_its_card_fails(command, tmp_path, monkeypatch, capsys):
    started = []

    class OnACard(loop.Trainer):
        def __init__(self, state, watcher, output, group, clock):
            started.append((group.device.type, state.steps))
            group.device = torch.device("cpu")
            super().__init__(state, watcher, output, group, clock)

    def fail_on_the_card(one):
        if len(started) == 1:
            raise NotImplementedError("The operator 'aten::x' is not currently implemented for the MPS device")
        return one

    fail_at(monkeypatch, 2, fail_on_the_card)
    monkeypatch.setattr(process_group, "choose_device", lambda _: torch.device("mps"))
    monkeypatch.setattr(training_command, "Trainer", OnACard)
    assert train([*command, "--minutes", "0.03"]) == 0 and "CPU takes over" in capsys.readouterr().out
    assert started == [("mps", 0), ("cpu", 2)] and (tmp_path / "mine.safetensors").exists()


def test_a_diverging_run_spares_the_good_checkpoint(command, tmp_path, monkeypatch, capsys):
    (tmp_path / "mine.safetensors").write_text("good")
    fail_at(monkeypatch, 1, lambda _: np.nan)
    monkeypatch.setattr(loop, "MAX_FAILED_STEPS", 3)
    assert train([*command, "--minutes", "5"]) == 1
    assert "diverged" in capsys.readouterr().err and (tmp_path / "mine.safetensors").read_text() == "good"
    assert all(
        each.isfinite().all() for each in load_state(tmp_path / "mine.training/state.safetensors").network.parameters()
    )


@pytest.mark.parametrize("version", range(1, STATE_VERSION + 1))
def test_a_state_of_each_format_resumes(command, tmp_path, version):
    assert train(command) == 0
    first = load_state(FIXTURES / f"state_{version}.safetensors")
    save_state(first, tmp_path / "mine.training/state.safetensors")
    if (parts := FIXTURES / f"state_{version}_weights.npy").exists():  # a run of convex parts keeps them with its data
        np.save(tmp_path / "mine.training/weights.npy", np.load(parts)[np.arange(6) % 5])
    assert train([*command, "--resume", "--minutes", "0.13"]) == 0
    assert load_state(tmp_path / "mine.training/state.safetensors").steps > first.steps > 0


EACH_PROCESS = """
import itertools, os, sys, torch
from hyperflow_training.running import loop, training_command
run = loop.Trainer.run
def run_and_keep(self):
    run(self)
    torch.save(self._state.network.hypernetwork.state_dict(), f"{sys.argv[1]}.{os.environ['RANK']}")
loop.Trainer.run = run_and_keep
sys.exit(training_command.main(sys.argv[1:], itertools.count(0.0, 0.25).__next__))
"""


def test_two_processes_train_one_model(command, tmp_path):
    (tmp_path / "each.py").write_text(EACH_PROCESS)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node=2"]
    arguments = [tmp_path / "each.py", *command, "--minutes", "0.05", "--device", "cpu"]
    printed = subprocess.check_output([*launcher, *arguments], env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True)
    assert printed.count("Wrote") == 1
    assert load_model(tmp_path / "mine.safetensors").fingerprint != load_model(SMALL).fingerprint
    # Their batches differ, so their weights stay equal only if they share their gradients.
    torch.testing.assert_close(*(torch.load(f"{command[0]}.{rank}") for rank in (0, 1)), atol=0, rtol=0)


def test_the_evaluation_prints_both_tables(command, tmp_path, capsys):
    options = ["--points", "128", "--emd-points", "32", "--radius", "1", "1.1", "--picture", str(tmp_path / "near.png")]
    assert evaluation_command.main([str(SMALL), command[0], *options]) == 0
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    assert [row[0][2:] for row in rows[1:]] == ["points", "meshes, R = 1", "meshes, R = 1.1", "training set"]
    assert {len(row) for row in rows[1:]} == {8} and (tmp_path / "near.png").exists()


def test_the_evaluation_can_put_its_scores_on_the_card(command, tmp_path, capsys):
    copy = shutil.copy(SMALL, tmp_path)
    assert evaluation_command.main([copy, command[0], "--points", "128", "--emd-points", "0", "--update-card"]) == 0
    before, after = load_model(SMALL), load_model(Path(copy))
    assert f"| meshes, R = 1 | {after.card.scores['JSD']} | {after.card.scores['MMD-CD']} |" in capsys.readouterr().out
    assert after.card.scores.items() > before.card.scores.items()
    torch.testing.assert_close(after.network.state_dict(), before.network.state_dict(), atol=0, rtol=0)


def test_a_distributed_run_goes_on_after_a_preview(command, tmp_path, monkeypatch):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/group", world_size=1, rank=0)
    wrap = partial(torch.nn.parallel.DistributedDataParallel, find_unused_parameters=True)
    monkeypatch.setattr(ProcessGroup, "sharing_gradients", lambda _, module: wrap(module))
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    monkeypatch.setattr(loop, "SAVES_PER_PREVIEW", 100)
    try:
        assert train([*command, "--minutes", "0.1", "--device", "cpu"]) == 0
    finally:
        torch.distributed.destroy_process_group()
    assert (tmp_path / "mine.training/preview.safetensors").exists()
