from dataclasses import replace
from itertools import islice

import igl
import numpy as np
import pytest
import torch
import trimesh
from clouds import sphere
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

import hyperflow
from hyperflow.bridge.storage import from_text, to_text
from hyperflow.checkpoints.loading import load
from hyperflow.geometry.meshes.triangles import is_closed
from hyperflow.geometry.placement import Placement
from hyperflow.model import Architecture, Network
from hyperflow.model.triangulation import assembly_of
from hyperflow.results.parts import Part
from hyperflow.results.shape import Shape
from hyperflow.shapes.drawing import plain_latents, spread_latents

pytestmark = pytest.mark.filterwarnings("ignore::hyperflow.TermsWarning")
OF_PARTS = [name for name, card in hyperflow.models().items() if card.parts]
TOP = Part("top", (0, 0, 0.4), (1.2, 1.2, 0.08), mirrored=True)
BENT = (TOP, Part("legs", (0.3, 0, 0), (0.1, 0.2, 0.8), (0, 20, 0), mirrored=True))
TURNED = (Part("body", (0, 0, 0), (0.5, 0.5, 0.8), form="turned"),)


def field(parts, wildness):
    torch.manual_seed(0)
    plain = Network(Architecture.with_parts(parts)).decode(torch.zeros(1, 64))
    return plain.with_weights(wildness * torch.randn_like(plain.weights))


def at_rest(*parts):
    flows = field(parts, 0)
    weights = flows.weights[0].numpy()
    weights[:, 9:12] = 4  # square
    return Shape("", "", np.zeros(1), weights, flows.frames.numpy(), flows.width, Placement.identity(), parts)


def leg(y, low, high):
    return Part("legs", (0.4, y, (low + high) / 2), (0.08, 0.08, high - low), mirrored=True, stands=True)


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces)


def gap(points, mesh):
    return KDTree(trimesh.sample.sample_surface(solid(mesh), 100_000, seed=0)[0]).query(points)[0]


@pytest.mark.parametrize("parts", [BENT, TURNED])
def test_a_part_holds_what_its_flow_takes_from_inside_the_sphere(parts):
    flows, directions = field(parts, 0.25), torch.tensor(sphere(200)).float()
    assert flows.place(directions).bent_by.mean() > 0.02
    assert flows.contains(flows.place(directions, 0.97).points).all()
    assert not flows.contains(flows.place(directions, 1.03).points).any()


def test_no_weights_can_break_a_symmetry():
    directions, mirror = torch.tensor(sphere(50)).float(), torch.tensor([-1, 1, 1])
    turn = torch.tensor(trimesh.transformations.rotation_matrix(1, [0, 0, 1])[:3, :3]).float()
    for parts, move in ((BENT, lambda points: points * mirror), (TURNED, lambda points: points @ turn)):
        flows = field(parts, 0.4)
        moved, plain = (flows.place(each).points[0, 0] for each in (move(directions), directions))
        torch.testing.assert_close(moved, move(plain), atol=1e-4, rtol=0)


def test_legs_that_fall_short_or_poke_through_are_seated_and_stood_on_the_floor():
    table = hyperflow.triangulate(at_rest(TOP, leg(-0.4, -0.5, 0.31), leg(0.4, -0.42, 0.47)), 4000)
    feet = table.vertices[table.vertices[:, 2] < table.vertices[:, 2].min() + 1e-3]
    assert len(np.unique(np.sign(feet[:, :2]), axis=0)) == 4 and table.vertices[:, 2].max() < 0.45
    assert solid(table).is_volume and solid(table).euler_number == 2


def test_a_far_part_is_bridged_and_counts_as_a_fault():
    far = at_rest(TOP, leg(-0.4, -0.5, 0.1), leg(0.4, -0.5, 0.4))
    assert hyperflow.triangulate(far, 4000).parts.bodies.tolist().count(1) > 100
    assert (
        assembly_of(far).fault > 0.2 > 0.05 > assembly_of(at_rest(TOP, leg(-0.4, -0.5, 0.4), leg(0.4, -0.5, 0.4))).fault
    )
    assert assembly_of(at_rest(TOP, leg(0.4, -0.5, 0.4))).fault > 0.2  # it would topple


@pytest.mark.parametrize("name", OF_PARTS)
def test_a_bundled_shape_is_one_symmetric_solid_of_about_its_faces(name):
    for mesh in hyperflow.generate(name, 3, faces=8000):
        assert solid(mesh).is_volume and solid(mesh).body_count == 1 and 6000 < len(mesh.faces) < 11_000
        image = mesh.vertices[::20] * [-1, 1, 1]
        gaps = igl.point_mesh_squared_distance(image, mesh.vertices, mesh.faces)[0] ** 0.5
        assert (np.quantile(gaps, 0.99) < 1e-5) == (name != "rock")
        assert list(mesh.parts.names) == hyperflow.models()[name].parts
    for quads in (False, True):
        assert is_closed(hyperflow.generate(name, faces=100, quads=quads)[0].faces)


@pytest.mark.parametrize("name", ["car", "toy_car"])
def test_a_car_stands_on_four_round_wheels(name):
    for car in hyperflow.generate(name, 4, quads=True, real_size=True):
        is_wheel = car.parts.of_faces == car.parts.names.index("wheels")
        wheels = [car.vertices[car.faces[car.parts.bodies == body].ravel()] for body in set(car.parts.bodies[is_wheel])]
        assert len(wheels) == 4
        for wheel in wheels:
            around = wheel[:, 1:] - (wheel.min(axis=0) + wheel.max(axis=0))[1:] / 2
            reach = (around @ [np.cos(np.arange(9)), np.sin(np.arange(9))]).max(axis=0)
            assert np.ptp(reach) < 0.02 * reach.mean() and wheel[:, 2].min() < 0.01


def test_vessels_are_open_at_the_top_and_stand_at_their_real_size():
    depths = []
    for vessel in hyperflow.generate("vessel", 8, faces=2000, real_size=True):
        heights, on_axis = vessel.vertices[:, 2], np.hypot(*vessel.vertices[:, :2].T) < 1e-6
        assert heights.min() == pytest.approx(0) and 0.08 < np.ptp(vessel.vertices, axis=0).max() < 0.5
        depths.append(1 - heights[on_axis].max() / heights.max())
    assert np.median(depths) > 0.3


def test_a_morph_of_parts_meets_its_ends():
    chairs = hyperflow.generate("chair", 2)
    morph = hyperflow.morph(chairs, steps=3)
    for key, chair in zip(morph.keys[[0, -1]], chairs, strict=True):
        assert gap(chair.vertices[::20], replace(morph, vertices=key)).max() < 0.03
    assert is_closed(morph.faces) and len(morph.parts.of_faces) == len(morph.faces)


def test_shells_of_parts_nest():
    inner, outer = map(solid, hyperflow.shells(hyperflow.generate("seat")[0], (0.1, 0.9), faces=3000))
    assert inner.volume * 1.1 < outer.volume and (inner.extents < outer.extents).all()


def test_each_part_keeps_its_place_in_the_uvs():
    tiles = []
    for fish in hyperflow.generate("fish", 2, faces=4000):
        uvs = hyperflow.uv_layout(fish)
        assert uvs.min() >= 0 and uvs.max() <= 1 and np.mean(np.linalg.det(np.diff(uvs, axis=1)) > 0) > 0.97
        tiles += np.c_[fish.parts.bodies, uvs.mean(axis=1) * 3 // 1].tolist()
    pairs = np.unique(tiles, axis=0)
    assert len(pairs) == len(set(pairs[:, 0])) == len(np.unique(pairs[:, 1:], axis=0))


def test_a_stored_shape_keeps_its_parts_and_an_asset_keeps_to_its_count():
    (chair,) = hyperflow.generate("chair", faces=3000)
    back = from_text(to_text(chair))
    np.testing.assert_array_equal(back.parts.of_faces, chair.parts.of_faces)
    np.testing.assert_allclose(hyperflow.remesh(back, 3000).vertices, chair.vertices)
    assert len(hyperflow.game_asset(back, 500, 64).faces) <= 500


def test_a_cloud_takes_a_models_parts_but_not_as_a_sphere():
    (seat,) = hyperflow.generate("seat", seed=2)
    points = hyperflow.sample_points(seat.shape, 2000)
    fitted = hyperflow.mesh(points, model="seat", topology="parts")
    assert fitted.parts.names == seat.parts.names and fitted.fit_error < 0.015
    assert hyperflow.variations(points, model="seat", count=1, faces=500)[0].parts is not None
    ball = hyperflow.mesh(points, model="seat", topology="sphere", quality="preview")
    assert solid(ball).euler_number == 2 and any("several parts" in text for text in ball.warnings)


@pytest.mark.parametrize("name", ["seat", "rock"])
def test_convex_parts_have_flat_faces(name):
    for mesh in map(solid, hyperflow.generate(name, 3)):
        assert np.mean(mesh.face_adjacency_angles < 1e-3) > 0.7


def test_a_sofa_is_larger_than_a_chair_and_as_tall():
    sides = np.array(
        [np.ptp(each.vertices, axis=0) for each in hyperflow.generate("seat", 12, faces=100, real_size=True)]
    )
    assert sides[:, 0].min() < 0.6 and sides[:, 0].max() > 1.7 and 0.55 < sides[:, 2].min() < sides[:, 2].max() < 1.25


def test_a_row_is_spread_wider_than_independent_draws_and_does_not_depend_on_its_length():
    model = load("airplane")
    row = np.array(list(islice(spread_latents(model, 0, 1.0), 8)))
    plain = plain_latents(model, np.random.default_rng(0), 80).reshape(10, 8, -1)
    assert pdist(row).min() > np.quantile([pdist(each).min() for each in plain], 0.9)
    np.testing.assert_array_equal(
        hyperflow.generate(model, 2, faces=100)[1].shape.latent,
        hyperflow.generate(model, 30, faces=100)[1].shape.latent,
    )
