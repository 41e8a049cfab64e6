import numpy as np
import pytest
from clouds import box, ellipsoid, off_ellipsoid, sphere, torus
from measures import solid
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import hyperflow

QUICK = {"quality": "preview"}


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


@pytest.mark.filterwarnings("ignore::hyperflow.TermsWarning")
def test_a_chair_is_recognised_any_way_up_but_only_if_research_models_are_asked_for():
    chair = hyperflow.generate("chair", variety=0)[0]
    random = np.random.default_rng(0)
    points = random.permutation(hyperflow.resample(chair, 5000).points)[:500] * [1.1, 0.9, 1]
    points = points @ Rotation.random(None, 4).as_matrix()
    fitted, guessed = (hyperflow.mesh(points, model="all", fit=fit) for fit in (True, False))
    assert fitted.model == guessed.model == "chair" and "not cleared for commercial use" in fitted.warnings[-1]
    assert fitted.fit_error < 0.7 * guessed.fit_error < 0.02
    assert hyperflow.mesh(points).model == "objects"
    assert hyperflow.models()[hyperflow.mesh(points, model="all", commercial_only=True).model].commercial_use


def test_the_sphere_topology_has_no_hole_and_every_result_has_a_flow():
    assert solid(hyperflow.mesh(torus(1000), topology="sphere", **QUICK)).euler_number == 2
    flowed = hyperflow.triangulate(hyperflow.mesh(ellipsoid() + 9).shape, 500)
    assert off_ellipsoid(flowed.vertices - 9).mean() < 0.08


def test_a_missing_side_gets_a_body():
    points = ellipsoid(3000)
    whole = hyperflow.mesh(points[points[:, 2] > -0.3])
    assert solid(whole).volume > 0.85 and whole.distances.max() > 0.25


def test_a_table_top_of_few_noisy_points_is_flat():
    mesh = hyperflow.mesh(box(3000) * [1, 0.6, 0.2] + np.random.default_rng(0).normal(0, 0.01, (3000, 3)))
    top = mesh.vertices[(np.abs(mesh.vertices) < [0.85, 0.45, 1]).all(axis=1) & (mesh.vertices[:, 2] > 0), 2]
    assert top.std() < 0.001 and top.mean() == pytest.approx(0.2, abs=0.003)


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
        (ellipsoid(), {"faces": 1e3}, "whole number"),
        (ellipsoid(), {"trim": True, "surface": "solid"}, "choose one"),
        (ellipsoid(), {"quality": "best"}, "quality"),
        (ellipsoid(), {"quads": True}, "sphere topology"),
        (ellipsoid(), {"model": "teapot"}, "no model 'teapot'"),
        (ellipsoid(), {"model": "chair", "commercial_only": True}, "commercial use"),
    ],
)
def test_refusals_give_the_reason(points, options, words):
    with pytest.raises(hyperflow.HyperFlowError, match=words):
        hyperflow.mesh(points, **options)
