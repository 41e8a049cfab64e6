import numpy as np
import pytest
import trimesh
from clouds import AXES, box, ellipsoid, off_ellipsoid, off_torus, sphere, torus
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import hyperflow

QUICK = {"quality": "preview", "model": "objects"}


def solid(mesh):
    result = trimesh.Trimesh(mesh.vertices - mesh.vertices.mean(axis=0), mesh.faces, process=False)
    assert result.is_volume
    return result


@pytest.mark.parametrize("seed", range(6))
def test_any_cloud_gives_a_closed_mesh_that_follows_it_when_moved_scaled_and_shuffled(seed):
    random = np.random.default_rng(seed)
    make = [sphere, box, torus, lambda count, seed: random.normal(size=(count, 3))][seed % 4]
    points = make(random.integers(40, 2000), seed) * random.uniform(0.2, 1, 3) @ Rotation.random(None, seed).as_matrix()
    scale = 10.0 ** random.uniform(-6, 6)
    offset = random.normal(size=3) * scale * 1e6
    options = QUICK | ({"quality": "standard"} if seed < 2 else {})
    here = hyperflow.mesh(points, **options)
    there = hyperflow.mesh(random.permutation(points) * scale + offset, **options)
    assert solid(there).volume / scale**3 == pytest.approx(solid(here).volume, rel=0.03)
    assert KDTree(here.vertices).query((there.vertices - offset) / scale)[0].mean() < 0.03
    assert there.fit_error / scale == pytest.approx(here.fit_error, rel=0.2)


def test_the_same_input_gives_the_same_mesh():
    first, second = (hyperflow.mesh(ellipsoid(), faces=3000) for _ in range(2))
    np.testing.assert_array_equal(first.vertices, second.vertices)
    assert len(first.faces) == 3000 and not first.warnings


def test_a_chair_is_recognised_any_way_up_and_fitting_improves_on_the_guess():
    chair = hyperflow.generate("chair", seed=1)[0]
    random = np.random.default_rng(0)
    points = random.permutation(hyperflow.resample(chair, 5000).points)[:500] * [1.1, 0.9, 1]
    points = points @ Rotation.random(None, 4).as_matrix()
    fitted, guessed = hyperflow.mesh(points), hyperflow.mesh(points, fit=False)
    assert fitted.model == guessed.model == "chair"
    assert fitted.fit_error < 0.7 * guessed.fit_error < 0.02
    assert hyperflow.mesh(points, commercial_only=True, quality="preview").model == "objects"


def test_a_noisy_torus_among_strays_keeps_its_hole():
    random = np.random.default_rng(0)
    points = np.concatenate([torus(3000) + random.normal(0, 0.01, (3000, 3)), random.uniform(-1.5, 1.5, (150, 3))])
    mesh = hyperflow.mesh(points)
    assert solid(mesh).euler_number == 0 and mesh.model == "objects"
    assert off_torus(mesh.vertices).mean() < 0.006 and np.quantile(off_torus(mesh.vertices), 0.99) < 0.03
    assert solid(hyperflow.mesh(points, topology="sphere", **QUICK)).euler_number == 2


def test_separate_things_stay_separate():
    parts = solid(hyperflow.mesh(np.concatenate([sphere(1500), sphere(600, 1) * 0.6 + [2.6, 0, 0]]), model="objects"))
    assert (parts.body_count, parts.euler_number) == (2, 4)
    assert parts.volume == pytest.approx(4 / 3 * np.pi * (1 + 0.6**3), rel=0.03)


def test_a_plane_becomes_a_thin_slab():
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 3)) * [1, 1, 0]
    slab = solid(hyperflow.mesh(points))
    np.testing.assert_allclose(slab.extents, [2, 2, 0], atol=0.12)
    assert slab.volume / 4 < 0.04
    assert slab.euler_number == 2


def test_contour_rings_are_closed_without_overshooting():
    angle, height = (grid.ravel() for grid in np.meshgrid(np.arange(400) * np.pi / 200, np.linspace(-1, 1, 12)))
    tube = solid(hyperflow.mesh(np.stack([0.6 * np.cos(angle), 0.6 * np.sin(angle), height], axis=1)))
    assert tube.euler_number == 2 and tube.extents[2] < 2.12
    assert tube.volume == pytest.approx(np.pi * 0.36 * 2, rel=0.12)


def test_a_missing_side_is_closed_and_can_be_trimmed():
    points = ellipsoid(3000)
    points = points[points[:, 2] > -0.3]
    whole, trimmed = (hyperflow.mesh(points, model="objects", trim=trim) for trim in (False, True))
    assert solid(whole).volume > 0.85 and whole.distances.max() > 0.25
    assert not trimesh.Trimesh(trimmed.vertices, trimmed.faces).is_watertight and trimmed.distances.max() < 0.15
    with pytest.raises(hyperflow.HyperFlowError, match="trimmed"):
        hyperflow.remesh(trimmed, 1000)


def test_good_normals_help_and_bad_ones_are_ignored():
    points = ellipsoid(80)
    good, bad = points / AXES**2, sphere(80, 1)
    good[:5] = np.nan
    plain, helped, misled = (hyperflow.mesh(points, normals=normals, **QUICK) for normals in (None, good, bad))
    assert off_ellipsoid(helped.vertices).mean() < off_ellipsoid(plain.vertices).mean()
    np.testing.assert_array_equal(misled.vertices, plain.vertices)


def test_a_thinly_scanned_side_is_not_taken_for_strays():
    dense, thin = sphere(20_000), sphere(600, 1)
    mesh = hyperflow.mesh(np.concatenate([dense[dense[:, 2] > 0], thin[thin[:, 2] < 0]]), model="objects")
    assert solid(mesh).volume == pytest.approx(4 / 3 * np.pi, rel=0.05) and solid(mesh).euler_number == 2


def test_a_far_clump_is_ignored():
    mesh = hyperflow.mesh(np.concatenate([ellipsoid(), sphere(8) / 100 + 300]), **QUICK)
    assert off_ellipsoid(mesh.vertices).mean() < 0.03


def test_a_fat_ring_of_few_points_has_its_hole():
    assert solid(hyperflow.mesh(torus(800, tube=0.43), model="objects")).euler_number == 0


def test_unusable_rows_are_dropped_and_counted():
    points = ellipsoid()
    dirty = np.concatenate([points, points[:7], [[np.nan, 0, 0], [0, np.inf, 0]]])
    mesh = hyperflow.mesh(dirty, **QUICK)
    assert mesh.dropped == 9 and "9 points" in mesh.warnings[0]
    np.testing.assert_array_equal(mesh.vertices, hyperflow.mesh(points, **QUICK).vertices)


def test_a_fog_is_reported_as_a_poor_fit():
    mesh = hyperflow.mesh(np.random.default_rng(0).uniform(size=(3000, 3)), model="objects")
    assert mesh.warnings[0].startswith(("The fit is poor", "The fit is doubtful"))


@pytest.mark.parametrize(
    ("points", "options", "words"),
    [
        (ellipsoid(10), {}, "10 usable points"),
        (np.empty((0, 3)), {}, "0 usable points"),
        (np.full((100, 3), np.nan), {}, "0 usable points"),
        (np.ones((100, 3)), {}, "one spot"),
        (np.outer(np.arange(100), [1, 2, 3]), {}, "on a line"),
        (np.ones((100, 2)), {}, r"\(n, 3\)"),
        (np.broadcast_to(np.ones(3), (10**9, 3)), {}, "limit is 100,000,000"),
        (ellipsoid(), {"faces": 10**9}, "number of faces"),
        (ellipsoid(), {"quality": "best"}, "quality"),
        (ellipsoid(), {"quads": True}, "sphere topology"),
        (ellipsoid(), {"model": "teapot"}, "no model 'teapot'"),
        (ellipsoid(), {"model": "chair", "commercial_only": True}, "commercial use"),
    ],
)
def test_refusals_give_the_reason(points, options, words):
    with pytest.raises(hyperflow.HyperFlowError, match=words):
        hyperflow.mesh(points, **options)
