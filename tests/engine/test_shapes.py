import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from clouds import ellipsoid, off_ellipsoid
from scipy.spatial import KDTree

import hyperflow
from hyperflow.appearance.baking import Texels, colour_map
from hyperflow.errors import telling_warnings
from hyperflow.geometry.meshes.triangles import as_triangles
from hyperflow.geometry.placement import Placement
from hyperflow.model.network import BASE
from hyperflow.model.triangulation import field_of

pytestmark = pytest.mark.filterwarnings("ignore::hyperflow.TermsWarning")


@pytest.fixture(scope="module")
def blobs():
    return hyperflow.generate("objects", 2, faces=3000)


def origins(mesh, shape):
    return field_of(shape).inverse(torch.tensor(mesh).float())[0][0].norm(dim=1).numpy()


@pytest.mark.parametrize("faces", [100, 4322])
def test_generated_shapes_are_closed_at_any_resolution(faces):
    for mesh in hyperflow.generate("objects", 3, faces=faces):
        assert len(mesh.faces) == faces
        assert trimesh.Trimesh(mesh.vertices, mesh.faces).is_volume


def test_a_shape_depends_on_its_seed_and_place_alone(blobs):
    np.testing.assert_array_equal(hyperflow.generate("objects", 3, faces=3000)[1].vertices, blobs[1].vertices)
    assert np.abs(hyperflow.generate("objects", seed=1, faces=3000)[0].shape.latent - blobs[0].shape.latent).max() > 0.1


def test_point_samples_follow_the_base_density(blobs):
    radii = origins(hyperflow.sample_points(blobs[0].shape, 20_000), blobs[0].shape)
    assert np.mean(radii < BASE.radius_holding(0.8)) == pytest.approx(0.8, abs=0.02)


def test_shells_enclose_their_shares(blobs):
    for share, shell in zip((0.2, 0.9), hyperflow.shells(blobs[0], (0.2, 0.9), faces=500), strict=True):
        assert np.median(origins(shell.vertices, blobs[0].shape)) == pytest.approx(BASE.radius_holding(share), abs=1e-4)


def test_a_morph_moves_steadily_between_its_ends(blobs):
    morph = hyperflow.morph(blobs, steps=6, faces=2000)
    for key, blob in zip(morph.keys[[0, -1]], blobs, strict=True):
        assert np.median(origins(key, blob.shape)) == pytest.approx(0.5, abs=1e-4)
    moves = np.linalg.norm(np.diff(morph.keys, axis=0), axis=2).mean(axis=1)
    assert len(moves) == 6 and moves.max() < 1.5 * moves.min()


def test_resampled_points_are_even(blobs):
    points = hyperflow.resample(blobs[0], 3000).points
    gaps = KDTree(points).query(points, k=2)[0][:, 1]
    assert len(points) == 3000 and gaps.min() > 0.5 * gaps.mean()


@pytest.mark.parametrize("quads", [False, True])
def test_one_texture_carries_from_shape_to_shape(blobs, quads):
    painted, other = hyperflow.remesh(blobs[0], 6000, quads), blobs[1]
    uvs, colours = hyperflow.uv_layout(painted), (127 + 127 * painted.directions).astype(np.uint8)
    texels = Texels(as_triangles(uvs), 256, 0)
    texture = colour_map(
        texels, texels.at(painted.directions[as_triangles(painted.faces)]), painted.directions, colours
    )
    column, row = (hyperflow.uv_layout(other).mean(axis=1) * 256).astype(int).T
    assert np.abs(texture[row, column] - (127 + 127 * other.directions[other.faces].mean(axis=1))).mean() < 3
    sides = np.diff(as_triangles(uvs), axis=1)
    assert np.mean(np.linalg.det(sides) > 0) > 0.97  # nothing is mirrored


@pytest.mark.parametrize("tool", [hyperflow.resample, hyperflow.grow])
def test_a_tool_passes_on_the_warnings_of_its_fit(tool):
    with pytest.warns(hyperflow.FitWarning, match="not finite"):
        tool(np.vstack([ellipsoid(), [[np.nan, 0, 0]]]), model="objects")


def test_research_only_models_are_named_by_every_tool_and_can_be_refused():
    (chair,) = hyperflow.generate("chair", faces=2000)
    for use in (lambda: hyperflow.generate("chair", faces=100), lambda: hyperflow.grow(chair, faces=100)):
        with pytest.warns(hyperflow.TermsWarning, match="academic research only"):
            use()
    with pytest.raises(hyperflow.HyperFlowError, match="commercial use"):
        hyperflow.generate("chair", commercial_only=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error", hyperflow.TermsWarning)
        assert hyperflow.grow(chair, faces=100, commercial_only=True).parts is None


@pytest.mark.parametrize("model", ["auto", "vessel"])
def test_variations_of_an_unknown_shape_bend_it(model):
    ring = trimesh.creation.torus(2, 0.5).apply_transform(trimesh.transformations.rotation_matrix(1.2, [1, 0, 0]))
    subject, moves = hyperflow.Scan(np.array(ring.vertices) + 7, faces=np.array(ring.faces)), []
    for strength in (0, 0.35, 1):
        first, second = hyperflow.variations(subject, count=2, strength=strength, model=model)
        np.testing.assert_array_equal(first.faces, ring.faces)
        assert KDTree(first.vertices).query(first.vertices * [-1, 1, 1] + [14, 0, 0])[0].max() < 1e-6
        moves.append([np.abs(first.vertices - other).mean() for other in (subject.points, second.vertices)])
    assert np.max(moves[0]) < 1e-9 and np.min(moves[1]) > 0.02 and np.max(moves[1]) < 0.4 and moves[2] > moves[1]


def test_variations_of_a_cloud_bend_its_mesh():
    (varied,) = hyperflow.variations(ellipsoid(), count=1, faces=2000)
    assert len(varied.faces) == 2000 and 0.003 < off_ellipsoid(varied.vertices).mean() < 0.2


def test_a_morph_in_place_leaves_each_end_its_own_turn(blobs):
    lying = blobs[1].moved(Placement(np.roll(np.eye(3), 1, axis=0), 1.0, np.array([5.0, 0, 0])))
    end = hyperflow.morph([blobs[0], lying], steps=1, in_place=True, faces=1000).keys[-1]
    assert KDTree(lying.vertices - [5, 0, 0]).query(end)[0].mean() < 0.03


def test_a_result_outlives_the_model_that_made_it(blobs):
    old = replace(blobs[0], shape=replace(blobs[0].shape, fingerprint="replaced", latent=np.zeros(3)))
    np.testing.assert_allclose(origins(hyperflow.grow(old, faces=500).keys[-1], old.shape), 0.5, atol=0.01)
    refitted = hyperflow.morph([old, blobs[1]], steps=1)
    assert KDTree(refitted.vertices).query(old.vertices)[0].mean() < 0.02


def test_fit_warnings_are_told_in_every_job_and_others_are_left_alone():
    told = []
    for _ in range(2):
        with pytest.warns(DeprecationWarning), telling_warnings(told.append):
            warnings.warn("poor", hyperflow.FitWarning, stacklevel=1)
            warnings.warn("old", DeprecationWarning, stacklevel=1)
    assert told == ["poor", "poor"]


@pytest.mark.parametrize(("model", "axes"), [("seat", [0, 1, 2]), ("toy_car", [0, 1, 2]), ("seat", [2, 0, 1])])
def test_variations_stand_on_their_subjects_floor(model, axes):
    (standing,) = hyperflow.generate(model, faces=1500, real_size=True)
    subject, up = standing.moved(Placement(np.eye(3)[axes], 1.0, np.full(3, 2.0))), axes.index(2)
    for each in hyperflow.variations(subject, count=2, strength=0.8, faces=1500):
        assert each.vertices[:, up].min() == pytest.approx(2)
        assert hyperflow.triangulate(each.shape, 1500).vertices[:, up].min() == pytest.approx(2)
