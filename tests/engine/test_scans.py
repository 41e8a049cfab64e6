"""Clouds as scanners give them: dense, with no underside, on a floor, or of a whole place."""

import numpy as np
import pytest
from clouds import bell, box, is_in_bell, noisy, off_torus, sphere, terrain, things_on_a_floor, torus, turned
from measures import as_trimesh, distances, overlap, solid
from scipy.spatial.transform import Rotation

import hyperflow


@pytest.mark.parametrize("pose", range(2))
def test_a_thing_with_no_underside_is_a_solid_with_a_flat_base_in_any_pose(pose):
    turn = Rotation.random(None, pose).as_matrix()
    mesh = hyperflow.mesh(noisy(bell(40_000), 0.001) @ turn)
    vertices = mesh.vertices @ turn.T
    assert mesh.surface == "solid" and solid(mesh).euler_number == 2 and not mesh.warnings
    assert overlap(vertices, mesh.faces, is_in_bell) > 0.985
    base = vertices[(np.hypot(vertices[:, 0], vertices[:, 1]) < 0.25) & (vertices[:, 2] < 0.5), 2]
    assert np.ptp(base) < 0.003 and abs(base.mean()) < 0.005


def test_a_rim_that_wavers_and_curls_under_still_gets_a_flat_base():
    points = bell(60_000)
    points = points[points[:, 2] > 0.004 * (1 + np.sin(5 * np.arctan2(points[:, 1], points[:, 0])))]
    points[:, :2] *= 1 - (0.03 - points[:, 2:]).clip(0) ** 2 * 60
    vertices = hyperflow.mesh(noisy(points, 0.001)).vertices
    base = vertices[(np.hypot(vertices[:, 0], vertices[:, 1]) < 0.2) & (vertices[:, 2] < 0.5), 2]
    assert np.ptp(base) < 0.003 and abs(base.mean()) < 0.01


def test_quality_rises_steadily_with_the_number_of_points():
    errors = []
    for count in (300, 1000, 3000, 10_000, 30_000, 100_000, 300_000):
        mesh = hyperflow.mesh(noisy(torus(count), 0.005))
        assert (solid(mesh).body_count, solid(mesh).euler_number) == (1, 0)
        errors.append(off_torus(mesh.vertices).mean())
    assert errors[0] < 0.02 and errors[-1] < 0.001 and (np.diff(np.log(errors)) < np.log(1.1)).all()


def test_a_box_has_flat_faces_and_sharp_edges():
    mesh = hyperflow.mesh(noisy(box(80_000), 0.002))
    faces = solid(mesh)
    assert (
        np.average(np.degrees(np.arccos(np.abs(faces.face_normals).max(axis=1).clip(max=1))), None, faces.area_faces)
        < 1.5
    )
    assert distances(np.c_[np.ones((50, 2)), np.linspace(-0.9, 0.9, 50)], mesh).mean() < 0.005


def test_high_quality_is_twice_as_fine_and_smoothing_calms_noise():
    points = noisy(sphere(12_000), 0.004)
    plain, high, raw, calm = (
        hyperflow.mesh(points, **each) for each in ({}, {"quality": "high"}, {"smoothing": 0}, {"smoothing": 3})
    )
    assert len(high.faces) > 3.9 * len(plain.faces)
    ripples = [np.linalg.norm(each.vertices, axis=1).std() for each in (raw, plain, calm)]
    assert ripples == sorted(ripples, reverse=True) and ripples[0] > 1.5 * ripples[2]


@pytest.mark.parametrize("count", [3000, 40_000])
def test_terrain_is_one_sheet_that_faces_up_and_ends_with_its_points(count):
    mesh = hyperflow.mesh(noisy(terrain(count), 0.001))
    sheet = as_trimesh(mesh)
    assert mesh.surface == "open" and sheet.body_count == 1 and np.mean(sheet.face_normals[:, 2] > 0) > 0.999
    assert sheet.area == pytest.approx(4.08, rel=0.06)


def test_a_plane_that_is_asked_to_be_solid_is_a_slab():
    slab = solid(hyperflow.mesh(terrain(2000) * [1, 1, 0], surface="solid"))
    np.testing.assert_allclose(slab.extents, [2, 2, 0.06], atol=0.06)
    assert slab.volume == pytest.approx(slab.extents.prod(), rel=0.02) and slab.euler_number == 2


@pytest.mark.parametrize("told", [True, False])
def test_a_room_is_open_and_faces_its_scanner(told):
    rays, stand, half = sphere(60_000), np.array([0.8, -0.5, 0.2]), np.array([3, 2, 1.3])
    walls = stand + rays * ((np.sign(rays) * half - stand) / rays).min(axis=1, keepdims=True)
    mesh = hyperflow.mesh(noisy(walls, 0.002), scanner=stand if told else None)
    room = as_trimesh(mesh)
    assert mesh.surface == "open" and room.area == pytest.approx(100, rel=0.05)
    assert np.mean(np.sum(room.face_normals * room.triangles_center, axis=1) < 0) > 0.99


def test_the_sign_of_the_normals_says_which_way_a_sheet_faces():
    points = terrain(5000)
    mesh = hyperflow.mesh(points, normals=np.tile([0, 0, -1.0], (len(points), 1)))
    assert np.mean(as_trimesh(mesh).face_normals[:, 2] < 0) > 0.999


def test_normals_that_disagree_with_the_points_are_ignored():
    points = torus(8000)
    np.testing.assert_array_equal(*(hyperflow.mesh(points, normals=each).vertices for each in (None, sphere(8000, 1))))


def test_the_ground_can_be_removed_and_its_things_split():
    points = turned(noisy(things_on_a_floor(50_000), 0.001), 3)
    things = [solid(each) for each in hyperflow.mesh(points, remove_ground=True, split=True)]
    np.testing.assert_allclose([each.volume for each in things], [0.848, 0.216], rtol=0.03)
    assert "none was removed" in hyperflow.mesh(sphere(3000), remove_ground=True).warnings[0]


@pytest.mark.parametrize("count", [3000, 40_000])
def test_trimming_leaves_the_one_sheet_that_was_scanned(count):
    points = sphere(count)
    mesh = hyperflow.mesh(points[points[:, 2] > -0.3], trim=True)
    assert mesh.surface == "open" and as_trimesh(mesh).area == pytest.approx(2.6 * np.pi, rel=0.12)
    assert len(hyperflow.remesh(mesh, 1000).faces) in (999, 1000)


def test_a_real_statue_is_a_solid(outside_data):
    statue = solid(hyperflow.mesh(hyperflow.read_scan(outside_data / "scans/gargoyle.ply")))
    assert statue.body_count == 1 and statue.volume > 0.35 * statue.convex_hull.volume


def test_wings_are_no_floor():
    cube, body = box(40_000), 0.2 * sphere(5000) + [0, 0, 0.12]
    wings = cube[np.abs(cube[:, 2]) == 1] * [1, 0.4, 0.012]
    points = np.r_[wings[np.hypot(wings[:, 0], wings[:, 1]) > 0.16], body[body[:, 2] > -0.012]]
    mesh = hyperflow.mesh(noisy(points, 0.002))
    assert mesh.surface == "solid"
