"""The flowed sphere, carried on to a scan's detail."""

import igl
import numpy as np
import pytest
import trimesh
from clouds import FIXTURES, ellipsoid, figurine, noisy, off_ellipsoid, off_torus, torus
from measures import distances, solid
from PIL import Image

import hyperflow
from hyperflow.bridge.storage import from_text, to_text
from hyperflow.cli.main import main
from hyperflow.geometry.meshes.intersections import self_intersections
from hyperflow.geometry.meshes.triangles import as_triangles

POINTS = noisy(trimesh.sample.sample_surface(figurine(), 30_000, seed=0)[0], 0.0003)
RED_TOP = np.where(POINTS[:, 2:] > 0.4, [250, 0, 0], [0, 0, 250]).astype(np.uint8)
CLOSE = 0.001


@pytest.fixture(scope="module")
def statue():
    return hyperflow.mesh(POINTS, colours=RED_TOP, topology="sphere")


@pytest.fixture(scope="module")
def ring():
    return hyperflow.mesh(0.4 * torus(20_000), topology="sphere")


def miss(vertices, faces, points=POINTS[:3000]):
    return distances(points, trimesh.Trimesh(vertices, as_triangles(faces), process=False)).mean()


def crossing(vertices, faces):
    return self_intersections(vertices, faces, np.ones(len(faces), bool)).mean()


def test_it_has_the_detail_that_the_flow_alone_lacks_and_lies_on_the_sphere_without_a_fold(statue):
    plain = hyperflow.mesh(POINTS, fit=False, faces=4000)
    assert statue.fit_error < 0.0004 < plain.fit_error / 10 and plain.shape.detail is None
    assert solid(statue).euler_number == 2 and statue.webs == 0
    areas = np.linalg.det(statue.directions[statue.faces]) / 2
    assert areas.min() > 0 and areas.sum() == pytest.approx(4 * np.pi, rel=0.01)


def test_a_handle_is_spanned_by_a_thin_web_that_does_not_cross(ring):
    assert ring.webs == 1 and solid(ring).euler_number == 2 and crossing(ring.vertices, ring.faces) < 0.001
    assert solid(ring).volume == pytest.approx(0.4**3 * 2 * np.pi**2 * 0.25**2, rel=0.05)
    outer = np.hypot(*ring.vertices[:, :2].T) > 0.35
    assert off_torus(ring.vertices[outer] / 0.4).mean() < 0.002


@pytest.mark.parametrize("faces", [100, 3002, 400_000])
def test_any_face_count_is_one_unfolded_sphere(statue, faces):
    result = hyperflow.remesh(statue, faces)
    assert len(result.faces) == faces and solid(result).euler_number == 2
    assert np.linalg.det(result.directions[result.faces]).min() > 0


def test_quads_are_even_and_their_levels_nest(statue):
    coarse, fine = (hyperflow.remesh(statue, 6 * side**2, quads=True) for side in (16, 32))
    areas = igl.doublearea(fine.vertices, as_triangles(fine.faces))
    assert fine.faces.shape == (6144, 4) and np.quantile(areas, 0.95) < 2 * np.quantile(areas, 0.05)
    assert trimesh.PointCloud(fine.vertices).kdtree.query(coarse.vertices)[0].max() < 1e-9


@pytest.mark.parametrize("faces", [None, 500])
def test_a_stored_result_keeps_its_detail_and_colours_however_light_it_is(statue, faces):
    stored = from_text(to_text(hyperflow.remesh(statue, faces) if faces else statue))
    again = hyperflow.remesh(stored, 30_000)
    assert miss(again.vertices, again.faces) < CLOSE
    assert np.mean((again.colours[:, 0] > 128) == (again.vertices[:, 2] > 0.4)) > 0.99


def test_a_result_of_format_3_opens_whole():
    stored = from_text((FIXTURES / "result_3.txt").read_bytes())
    assert len(stored.faces) == 200 and off_ellipsoid(stored.vertices).max() < 0.1 and stored.shape.latent.any()


def test_a_morph_starts_and_ends_on_the_detail_and_its_middle_is_sound(statue):
    green = np.tile(np.uint8([0, 200, 0]), (8000, 1))
    other = hyperflow.Scan(0.5 * ellipsoid(8000), colours=green)
    result = hyperflow.morph([statue, other], steps=4, faces=30_000)
    assert miss(result.keys[0], result.faces) < CLOSE and miss(result.keys[-1], result.faces, other.points) < CLOSE
    assert crossing(result.keys[2], result.faces) == 0 and solid(result.at(2)).volume > 0.05
    assert result.key_colours[0, :, 1].max() == 0 and (result.key_colours[-1] == green[0]).all()
    assert 50 < result.key_colours[2, :, 1].mean() < 150


def test_grow_shells_and_resample_follow_the_detail(statue):
    light = hyperflow.remesh(statue, 300)
    grown, shells = hyperflow.grow(light, faces=20_000), hyperflow.shells(light, faces=20_000)
    assert miss(grown.keys[-1], grown.faces) < CLOSE and miss(shells[1].vertices, shells[1].faces) < CLOSE
    assert np.diff([solid(each).volume for each in shells]).min() > 0
    assert np.mean(igl.fast_winding_number(shells[1].vertices, shells[1].faces, shells[0].vertices) > 0.5) > 0.999
    assert distances(hyperflow.resample(light, 2000).points, figurine()).mean() < CLOSE


def test_a_cages_displacement_map_brings_it_back_to_the_scan(statue, tmp_path):
    asset = hyperflow.game_asset(statue, 300, 256, quads=True)
    corners, uvs = asset.vertices[as_triangles(asset.faces)], as_triangles(asset.uvs)
    normals = trimesh.Trimesh(asset.vertices, as_triangles(asset.faces), process=False).face_normals
    column, row = (uvs.mean(axis=1) * 256).astype(int).T
    lifted = corners.mean(axis=1) + normals * asset.displacement[row, column, None]
    assert asset.faces.shape[1] == 4 and asset.texture is not None and asset.normal_map is not None
    assert distances(lifted, statue).mean() < distances(corners.mean(axis=1), statue).mean() / 3
    hyperflow.write_mesh(asset, tmp_path / "a.obj")
    low, span = map(float, (tmp_path / "a.mtl").read_text().split("disp -mm ")[1].split()[:2])
    written = np.asarray(Image.open(tmp_path / "a_displacement.png"))[::-1] / 65_535 * span + low
    assert np.abs(written - asset.displacement).max() < 1e-5


def test_a_far_thing_is_not_tied_on_by_a_thread():
    result = hyperflow.mesh(np.r_[ellipsoid(3000), 0.4 * ellipsoid(200) + 30], topology="sphere", quality="preview")
    assert np.abs(result.vertices).max() < 1.1 and any("misses a part" in each for each in result.warnings)


def test_the_command_line_writes_quads(tmp_path):
    np.save(tmp_path / "a.npy", ellipsoid(3000))
    assert main(["mesh", str(tmp_path / "a.npy"), "--quads", "--faces", "600", "-o", str(tmp_path / "a.obj")]) == 0
    faces = [line.split() for line in (tmp_path / "a.obj").read_text().splitlines() if line.startswith("f ")]
    assert len(faces) == 600 and {len(each) for each in faces} == {5}
