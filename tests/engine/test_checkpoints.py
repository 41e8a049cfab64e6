import json

import numpy as np
import pytest
import safetensors.torch
import torch
from clouds import FIXTURES, box, sphere
from safetensors import safe_open

import hyperflow
from hyperflow.bridge.storage import from_text, to_text
from hyperflow.checkpoints.card import FORMAT_VERSION, read_header
from hyperflow.checkpoints.catalogue import OCCUPANCY, bundled_paths
from hyperflow.checkpoints.checkpoint import load_model, save_model
from hyperflow.model.triangulation import carry, field_of
from hyperflow.shapes.drawing import decoded

pytestmark = pytest.mark.filterwarnings("ignore::hyperflow.TermsWarning")
FIRST = FIXTURES / "model_1.safetensors"


def altered(path, header=None, tensors=None):
    with safe_open(FIRST, "pt") as file:
        stored = json.loads(file.metadata()["hyperflow"])
    for key, value in (header or {}).items():
        stored[key] = stored[key] | value if isinstance(value, dict) else value
    safetensors.torch.save_file(
        safetensors.torch.load_file(FIRST) | (tensors or {}), path, {"hyperflow": json.dumps(stored)}
    )


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_gives_the_same_shape_as_ever(version):
    model = load_model(FIXTURES / f"model_{version}.safetensors")
    expected = np.load(FIXTURES / f"model_{version}_outputs.npz")
    noise = np.random.default_rng([0, 0]).normal(size=(1, model.network.architecture.latent))
    shape = decoded(model, model.network.prior.to_latent(torch.tensor(noise).float())[0].numpy())
    made = (
        hyperflow.triangulate(shape, 100, quads=True).vertices
        if shape.parts
        else carry(field_of(shape), sphere(20), 0.5)
    )
    np.testing.assert_allclose(made, expected["generated"], atol=1e-3)
    np.testing.assert_allclose(model.network.encode(torch.tensor(box(64)[None]).float()), expected["latent"], atol=1e-4)


def test_saving_keeps_everything(tmp_path):
    model = load_model(FIRST)
    save_model(model, tmp_path / "copy.safetensors")
    copy = load_model(tmp_path / "copy.safetensors")
    assert (copy.card, copy.frame, copy.fingerprint) == (model.card, model.frame, model.fingerprint)
    torch.testing.assert_close(copy.network.state_dict(), model.network.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.write_bytes(b""), "no readable"),
        (lambda path: path.write_bytes(b"\xff" * 100), "no readable"),
        (lambda path: path.write_bytes(FIRST.read_bytes()[:-50]), "cut short"),
        (lambda path: safetensors.torch.save_file({"w": torch.ones(1)}, path), "not a HyperFlow model"),
        (lambda path: torch.save({"w": 1}, path), "not a HyperFlow model"),
        (lambda path: altered(path, {"format": 99}), "newer HyperFlow"),
        (lambda path: altered(path, {"architecture": {"latent": 10**9}}), "impossible sizes"),
        (lambda path: altered(path, {"architecture": {"field_width": 4096, "hyper_rank": 4096}}), "impossible"),
        (lambda path: altered(path, {"architecture": {"blocks": 10**6}}), "impossible sizes"),
        (lambda path: altered(path, {"architecture": {"parts": [{"name": "leg"}]}}), "impossible sizes or parts"),
        (lambda path: altered(path, {"architecture": {"latent": 5}}), "wrong size"),
        (lambda path: altered(path, tensors={"prior.exit.bias": torch.full((4,), torch.nan)}), "not finite"),
    ],
)
def test_a_bad_checkpoint_is_refused(tmp_path, damage, words):
    damage(tmp_path / "bad.safetensors")
    with pytest.raises(hyperflow.HyperFlowError, match=f"bad.safetensors.*{words}"):
        load_model(tmp_path / "bad.safetensors")


def test_a_field_that_overflows_gives_no_mesh(tmp_path):
    shared = safetensors.torch.load_file(FIRST)["hypernetwork.shared"].float()
    altered(tmp_path / "wild.safetensors", tensors={"hypernetwork.shared": shared * 1e12})
    with pytest.raises(hyperflow.HyperFlowError, match="overflows"):
        hyperflow.generate(tmp_path / "wild.safetensors")
    with pytest.raises(hyperflow.HyperFlowError, match="overflows"):
        hyperflow.mesh(sphere(100), model=tmp_path / "wild.safetensors")


def test_the_bundled_models_are_small_and_state_their_terms():
    assert all(path.stat().st_size <= 8e6 for path in bundled_paths().values())
    assert read_header(OCCUPANCY).card.commercial_use and "Google" in read_header(OCCUPANCY).card.data
    cards = hyperflow.models()
    assert {name for name, card in cards.items() if not card.commercial_use} == {"airplane", "car", "chair"}
    assert sum(card.commercial_use and card.size > 0 for card in cards.values()) >= 4
    assert all(card.thumbnail for card in cards.values())


def test_a_stored_result_comes_back_and_damage_is_noticed():
    mesh = hyperflow.generate(FIRST, faces=200)[0]
    back = from_text(to_text(mesh))
    np.testing.assert_allclose(hyperflow.remesh(back, 200).vertices, mesh.vertices)
    with pytest.raises(hyperflow.HyperFlowError, match="damaged"):
        from_text(to_text(mesh)[:-9])


@pytest.mark.parametrize(("version", "faces", "parts"), [(4, 232, ("body", "ends")), (5, 84, ("top", "legs"))])
def test_a_result_of_each_format_with_parts_opens_whole(version, faces, parts):
    stored = from_text((FIXTURES / f"result_{version}.txt").read_bytes())
    assert len(stored.faces) == faces and stored.parts.names == parts
    np.testing.assert_allclose(hyperflow.remesh(stored, 100).vertices, stored.vertices, atol=1e-5)
