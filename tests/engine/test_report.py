"""What a result says of itself is true."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from clouds import bell, ellipsoid, off_ellipsoid, sphere, terrain
from measures import distances
from scipy.spatial import KDTree

import hyperflow
from hyperflow.bridge.storage import from_text, to_text


def far_share(mesh, points, far):
    samples = trimesh.sample.sample_surface(trimesh.Trimesh(mesh.vertices, mesh.faces), 20_000, seed=0)[0]
    return np.mean(KDTree(points).query(samples)[0] > far)


@pytest.mark.parametrize("faces", [None, 400])
@pytest.mark.parametrize(("gap", "warned"), [(0.2, False), (0.45, True)])
def test_the_guessed_share_is_the_area_far_from_the_points_and_a_tenth_is_warned_of(gap, warned, faces):
    points = sphere(80_000)
    points = points[np.linalg.norm(np.abs(points) - [0.6, 0.8, 0], axis=1) > gap]
    mesh = hyperflow.mesh(points, faces=faces)
    assert mesh.guessed == pytest.approx(far_share(mesh, points, 0.02), abs=0.02) and mesh.guessed > 0.01
    assert any("is a guess" in each for each in mesh.warnings) == warned


def test_a_flat_base_counts_as_guessed_but_is_not_warned_of():
    mesh = hyperflow.mesh(bell(60_000) * [1.5, 1, 0.5])
    assert mesh.guessed > 0.1 and not mesh.warnings


def test_the_fit_error_is_a_true_mean_and_pieces_are_counted():
    points = np.r_[sphere(1900), sphere(1900, 1) + np.array([3, 0, 0]), sphere(20, 2) * 9]
    mesh = hyperflow.mesh(points)
    assert mesh.fit_error == pytest.approx(distances(points, mesh).mean(), rel=0.05) and mesh.fit_error > 0.03
    assert mesh.pieces == 2 and [each.pieces for each in hyperflow.mesh(points, split=True)] == [1, 1]


def test_colours_fade_smoothly_over_a_guessed_base():
    points = bell(40_000)
    colours = np.random.default_rng(0).integers(0, 256, points.shape, np.uint8)
    colours[:, 0] = 255 * (points[:, 0] > 0)
    mesh = hyperflow.mesh(points, colours=colours)
    edges = mesh.faces[(mesh.distances[mesh.faces] > 0.08).all(axis=1), :2]
    assert len(edges) > 500 and np.abs(np.diff(mesh.colours[edges].astype(int), axis=1)).max() < 25
    assert np.ptp(mesh.colours[edges, 0]) > 150 and mesh.colours[mesh.distances < 0.005, 1].std() > 40


@pytest.mark.parametrize(("method", "surface"), [("sheets", "open"), ("normals", "solid"), ("network", "solid")])
def test_a_method_can_be_named(method, surface):
    mesh = hyperflow.mesh(ellipsoid(2500), method=method)
    assert (mesh.method, mesh.surface, mesh.reason) == (method, surface, "it was asked for")
    assert off_ellipsoid(mesh.vertices).mean() < 0.01


def test_a_method_that_contradicts_other_options_is_refused():
    for options in ({"method": "sheets", "surface": "solid"}, {"method": "normals", "topology": "parts"}):
        with pytest.raises(hyperflow.HyperFlowError, match="method"):
            hyperflow.mesh(terrain(500), **options)


def test_a_flow_is_fitted_only_when_asked_for_even_after_storing_or_pickling():
    mesh = hyperflow.mesh(ellipsoid(6000) + 9)
    copies = [from_text(to_text(mesh)), pickle.loads(pickle.dumps(mesh))]
    assert not any(each.shape.is_fitted for each in (mesh, *copies))
    for each in (mesh, *copies):
        assert off_ellipsoid(hyperflow.triangulate(each.shape, 500).vertices - 9).mean() < 0.08
    np.testing.assert_array_equal(from_text(to_text(mesh)).shape.latent, mesh.shape.latent)


def test_the_command_line_meshes_a_scan_without_torch(tmp_path):
    np.savetxt(tmp_path / "scan.xyz", ellipsoid(6000))
    script = "import sys; from hyperflow.cli.main import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    words = [sys.executable, "-c", script, "mesh", "scan.xyz", "-o", "mesh.ply", "--json"]
    assert '"method": "normals"' in subprocess.check_output(words, cwd=tmp_path, text=True)
