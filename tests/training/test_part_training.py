from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from clocks import ticking
from clouds import ROOT

import hyperflow
from hyperflow.checkpoints.checkpoint import load_model
from hyperflow.geometry.points.visibility import outward_vectors
from hyperflow.model import Architecture, Network
from hyperflow.results.parts import Part
from hyperflow_training.data import symmetry
from hyperflow_training.data.batches import Batches
from hyperflow_training.data.layouts import read_layout, write_layout
from hyperflow_training.evaluation.validation import ERROR, validate
from hyperflow_training.objectives.losses import PartsObjective
from hyperflow_training.objectives.parts_fit import PartsFit
from hyperflow_training.running import training_command
from hyperflow_training.running.optimiser import Optimiser
from hyperflow_training.running.starting import ROUND_BODY

TOP = Part("top", (0, 0, 0.3), (1.2, 0.8, 0.1), mirrored=True)
LEGS = Part("legs", (0.5, 0, 0), (0.1, 0.1, 0.7), mirrored=True)
SHELF = Part("shelf", (0, 0, -0.3), (1.0, 0.4, 0.06), mirrored=True, optional=True)
LEG = '[[part]]\nname = "legs"\ncentre = [0.5, 0, 0]\nsize = [0.1, 0.1, 0.7]\n'


def sampled(meshes, seed):
    points = trimesh.sample.sample_surface(trimesh.util.concatenate(meshes), 2048, seed=seed)[0]
    return np.random.default_rng(seed).permutation(points)


def block(centre, size):
    return trimesh.creation.box(size).apply_translation(centre)


def table(seed, shelf=False):
    width = np.random.default_rng(seed).uniform(0.4, 0.6)
    legs = [block((side * width, 0, 0), LEGS.size) for side in (1, -1)]
    return sampled(
        [block(TOP.centre, (2.4 * width, 0.8, 0.1)), *legs, *[block(SHELF.centre, SHELF.size)] * shelf], seed
    )


def cup(seed, handle=False):
    radius = np.random.default_rng(seed).uniform(0.4, 0.6)
    profile = [[0, -0.5], [radius, -0.5], [radius, 0.5], [radius - 0.06, 0.5], [radius - 0.06, -0.4], [0, -0.4]]
    return sampled([trimesh.creation.revolve(profile), *[block((radius + 0.3, 0, 0), (0.4, 0.1, 0.4))] * handle], seed)


def batches_of(clouds, is_round=False):
    outward = np.array([outward_vectors(cloud, 0.08, 0.06) for cloud in clouds])
    return Batches(np.array(clouds), "upright", np.random.default_rng(0), torch.device("cpu"), outward, is_round)


def test_symmetry_is_found_in_the_data():
    tables, cups = np.array([table(seed) for seed in range(5)]), np.array([cup(seed, True) for seed in range(5)])
    assert symmetry.are_mirrored(tables, np.zeros(5)) and not symmetry.are_mirrored(tables, np.full(5, 0.5))
    assert symmetry.are_round(cups) and not symmetry.are_round(tables)
    body = symmetry.round_body(cups[0] + [0.2, 0.1, 0])
    assert np.abs(body.min(axis=0) + body.max(axis=0))[:2].max() < 0.04


def test_an_optional_part_is_needed_only_where_the_shape_has_it():
    torch.manual_seed(0)
    field = Network(Architecture.with_parts((TOP, LEGS, SHELF))).decode(torch.zeros(2, 64))
    targets = torch.tensor(np.array([table(0, shelf=True), table(0)])).float()
    fit = PartsFit(field.with_weights(0 * field.weights), targets, 0 * targets, bend=False, strictness=1)
    assert fit.needed.tolist() == [[True, True, True], [True, True, False]]


@pytest.mark.parametrize(("make", "parts"), [(table, (TOP, LEGS)), (cup, (ROUND_BODY,))])
def test_parts_learn(make, parts):
    torch.manual_seed(0)
    network = Network(replace(Architecture.with_parts(parts), latent=8, encoder_width=32, hyper_width=32, blocks=0))
    batches, held_out = batches_of([make(seed) for seed in range(6)], make is cup), np.array([make(7), make(8)])
    loss, optimiser = PartsObjective(network), Optimiser(network.named_parameters())
    before = validate(network, held_out, "upright")[ERROR]
    for step, batch in zip(range(120), batches.varied(3), strict=False):
        loss(batch, step / 120).backward()
        assert optimiser.step(1 - step / 120)
    assert validate(network, held_out, "upright")[ERROR] < 0.6 * before


def test_a_folder_of_cups_gives_a_round_model_of_their_size(tmp_path):
    for seed in range(6):
        np.save(tmp_path / f"{seed}.npy", cup(seed) / 10)
    output = tmp_path / "out/cup.safetensors"
    assert (
        training_command.main(
            [str(tmp_path), "-o", str(output), "--minutes", "0.02", "--batch-size", "2"], ticking(0.25)
        )
        == 0
    )
    model = load_model(output)
    assert model.network.architecture.parts == read_layout(tmp_path / "out/cup.training/parts.toml") == (ROUND_BODY,)
    assert 0.1 <= model.card.size <= 0.12 and model.card.parts == ["body"]


def test_a_layout_names_the_parts_and_the_data_mirrors_them(tmp_path, capsys):
    np.savez(tmp_path / "tables.npz", train=[table(seed) for seed in range(6)])
    write_layout((TOP, replace(LEGS, centre=(-0.5, 0, 0))), tmp_path / "mine.toml")
    command = [str(tmp_path / "tables.npz"), "--parts", str(tmp_path / "mine.toml"), "--minutes", "0.02", "-o"]
    assert training_command.main([*command, str(tmp_path / "a.safetensors"), "--size", "1.5"], ticking(0.25)) == 0
    with pytest.warns(hyperflow.TermsWarning):
        (made,) = hyperflow.generate(tmp_path / "a.safetensors", faces=500, real_size=True)
    assert made.parts.body_names == ("top", "legs", "legs") and np.ptp(made.vertices, axis=0).max() == pytest.approx(
        1.5
    )
    assert training_command.main([*command, str(tmp_path / "b.safetensors"), "--any-pose"]) == 1
    assert "one part" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", r"no \[\[part"),
        ("[[part]\n", "line 1"),
        (LEG.replace("centre", "center"), "'center', which is none of"),
        (LEG.replace("size", "#"), "has no size"),
        (LEG.replace("0.7", '"tall"'), "size of legs must be three numbers"),
        (LEG.replace("0.5", "nan"), "centre of legs"),
        (LEG + 'form = "cone"', "form of legs"),
        (LEG + "optional = true", "first part"),
        (LEG * 33, "at most 32"),
    ],
)
def test_a_bad_layout_names_its_fault(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(hyperflow.HyperFlowError, match=f"bad.toml.*{words}"):
        read_layout(tmp_path / "bad.toml")


def test_a_layout_may_be_typed_in_any_case(tmp_path):
    (tmp_path / "typed.toml").write_text(LEG.replace("size", "Size") + 'FORM = "Wheel"')
    assert read_layout(tmp_path / "typed.toml") == (replace(LEGS, form="wheel", mirrored=False),)


def test_the_bundled_layouts_are_those_of_the_bundled_models():
    paths = list((ROOT / "training/layouts").glob("*.toml"))
    for path in paths:
        ours = load_model(ROOT / f"runtime/weights/{path.stem}.safetensors").network.architecture.parts
        assert tuple(replace(part, mirrored=True) for part in read_layout(path)) == ours
    assert paths
