from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from clocks import ticking
from operators import Recording, lacking_on_mps

import hyperflow
from hyperflow.model import Architecture, Network, convex
from hyperflow.model.sizes import Sizes
from hyperflow.results.parts import CONVEX, Part
from hyperflow_training.data.convex_batches import ConvexBatches
from hyperflow_training.data.dataset import Dataset, prepare_dataset
from hyperflow_training.data.layouts import read_layout
from hyperflow_training.objectives import convex_distances, decomposition
from hyperflow_training.objectives.decomposition import decomposed
from hyperflow_training.objectives.losses import ConvexObjective
from hyperflow_training.objectives.moves import hull_of
from hyperflow_training.objectives.prior_fitting import example_latents, fit_sizes
from hyperflow_training.objectives.slots import slotted
from hyperflow_training.running import training_command
from hyperflow_training.running.optimiser import Optimiser
from hyperflow_training.running.settings import Settings

CPU = torch.device("cpu")


def write_benches(folder):
    """The wider, the larger."""
    for name, width in zip("abcdefg", np.linspace(0.9, 2.1, 7), strict=True):
        blocks = [((width, 0.7, 0.12), (0, 0, 0.6)), *(((0.12, 0.5, 0.6), (x * width, 0, 0.3)) for x in (-0.35, 0.35))]
        boxes = [trimesh.creation.box(size).apply_translation(centre) for size, centre in blocks]
        trimesh.util.concatenate(boxes).export(folder / f"{name}.ply")


@pytest.fixture(scope="module")
def benches(tmp_path_factory):
    shapes, folder, rounds = tmp_path_factory.mktemp("benches"), tmp_path_factory.mktemp("run"), ticking(1 / 30)
    write_benches(shapes)
    assert prepare_dataset(Settings(str(shapes), keep_headings=True), folder).mirrored
    data = Dataset(folder)
    parts, weights = slotted(*decomposed(data, True, np.random.default_rng(0), lambda _: rounds()), True, ())
    data.keep_weights(weights)
    return data, parts


def small_network(parts):
    torch.manual_seed(0)
    return Network(replace(Architecture.with_parts(parts), latent=8, encoder_width=32, hyper_width=32, blocks=0))


def test_the_search_finds_a_top_across_the_mirror_and_a_pair_of_legs(benches):
    data, (top, legs, *_) = benches
    assert top.is_centred and top.size[2] < 0.25 and legs.is_pair and legs.size[2] > 0.5
    assert (data.weights[..., convex.PRESENCE] > 0).sum(axis=1).tolist() == [2] * len(data.train)


def test_the_network_learns_the_parts_and_the_sizes(benches):
    (data, parts), random = benches, np.random.default_rng(0)
    network, batches = small_network(parts), ConvexBatches(data, True, random, CPU)
    loss, optimiser, every = (
        ConvexObjective(network),
        Optimiser(network.named_parameters()),
        batches.clean(np.arange(5)),
    )

    def error():
        return (network.decode(network.encode(every.scans)).weights - every.weights)[:, :2, :6].abs().mean()

    before = error()
    for step, batch in zip(range(300), batches.varied(6, 0), strict=False):
        loss(batch, step / 300).backward()
        assert optimiser.step(1 - step / 300)
    assert error() < 0.6 * before
    network.sizes = Sizes(8)
    fit_sizes(network.sizes, *example_latents(network, batches, random, False), data.log_sizes)
    assert np.corrcoef(network.sizes(network.encode(every.scans)).detach(), data.log_sizes)[0, 1] > 0.9


def test_a_card_finds_the_same_planes_with_what_mps_has(benches):
    torch.manual_seed(0)
    weights = convex.usual_weights(benches[1][:1]) + 0.3 * torch.randn(5, convex.ROW)
    box, counts, points = (
        convex.Polytopes(weights, torch.arange(5) < 2),
        torch.tensor([2, 3]),
        torch.randn(2, 500, 3) / 2,
    )
    ours = convex_distances._deciding_planes(
        box.planes.numpy(), counts.numpy(), box.hollow.numpy(), points.mT.contiguous().numpy()
    )
    network = small_network(benches[1])
    batch = ConvexBatches(benches[0], True, np.random.default_rng(0), CPU).clean(np.arange(2))
    with Recording() as used:
        theirs = convex_distances.deciding_planes(box.planes, counts, box.hollow, points)
        ConvexObjective(network)(batch, 1).backward()
    planes = box.planes.mT.reshape(-1, 4)
    firsts = torch.tensor([[0], [2 * len(planes) // 5]])
    # Planes may coincide, so it is their heights that must agree.
    heights = [
        (planes[firsts + each][..., :3] * points).sum(2) + planes[firsts + each][..., 3]
        for each in (torch.tensor(ours), theirs)
    ]
    assert box.hollow.any() and (heights[0].abs() - heights[1].abs()).abs().max() < 2e-4
    assert not lacking_on_mps(used.operators) and not used.in_float64


def test_of_many_shapes_a_few_are_searched_and_the_worst_followers_are_not_taught(benches, monkeypatch):
    monkeypatch.setattr(decomposition, "MOST_SEARCHED", 3)
    monkeypatch.setattr(decomposition, "TRIES", 2)
    rounds = ticking(0.2)
    solutions, sources = decomposed(benches[0], True, np.random.default_rng(0), lambda _: rounds())
    present = slotted(solutions, sources, True, ())[1][..., convex.PRESENCE] > 0
    assert len(set(sources) - {-1}) == 3 and present.any(axis=1).tolist() == (sources >= 0).tolist()
    assert np.count_nonzero(sources < 0) == 1


def test_a_shape_that_fits_no_slot_of_a_given_layout_still_has_a_part():
    aside = hull_of(np.random.default_rng(0).uniform(0.3, 0.6, (50, 3)), True)
    given = (Part("body", (0, 0, 0), (1, 1, 1), form=CONVEX, mirrored=True),)
    assert slotted([aside], np.zeros(1, int), True, given)[1][0, 0, convex.PRESENCE] > 0


@pytest.mark.filterwarnings("ignore::hyperflow.TermsWarning")
def test_by_default_a_folder_gives_closed_shapes_whose_parts_can_be_renamed(tmp_path):
    (shapes := tmp_path / "benches").mkdir()
    write_benches(shapes)
    command, layout = [str(shapes), "--minutes", "0.05", "-o"], tmp_path / "a.training/parts.toml"
    assert training_command.main([*command, str(tmp_path / "a.safetensors")], ticking(0.25)) == 0
    assert {part.form for part in read_layout(layout)} == {CONVEX}
    layout.write_text(layout.read_text().replace('"body"', '"plank"'))
    assert (
        training_command.main([*command, str(tmp_path / "b.safetensors"), "--parts", str(layout)], ticking(0.25)) == 0
    )
    (made,) = hyperflow.generate(tmp_path / "b.safetensors", faces=500)
    assert "plank" in made.parts.names and trimesh.Trimesh(made.vertices, made.faces).is_volume
