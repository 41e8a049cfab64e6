"""Each kind of scan gets its kind of surface, which faces the air."""

import numpy as np
import pytest
import trimesh
from clouds import box, cogwheel, cuboid, noisy, rooms, sphere, terrain, things_on_a_floor, turned
from measures import as_trimesh, distances, solid
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import hyperflow


def facing(mesh, points, normals):
    """The share of the area that faces as its nearest true normal does."""
    faces = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    cosines = np.sum(faces.face_normals * normals[KDTree(points).query(faces.triangles_center)[1]], axis=1)
    return np.average(cosines > 0, weights=faces.area_faces)


def upwards(mesh):
    return np.mean(as_trimesh(mesh).face_normals[:, 2] > 0)


@pytest.mark.parametrize(("density", "seed"), [(150, 0), (300, 1), (900, 2)])
def test_rooms_face_in_whatever_their_pose_scale_origin_and_count(density, seed):
    (points, normals), scale = rooms(density, seed), 10.0 ** (3 * seed - 3)
    placed = (turned(noisy(points, 0.003), seed) + 1000 * seed) * scale
    mesh = hyperflow.mesh(placed)
    assert (mesh.surface, mesh.method, mesh.reason) == ("open", "sheets", "it looks like a place")
    assert facing(mesh, placed, turned(normals, seed)) > 0.97
    assert np.mean(distances(placed[::20], mesh) < 0.05 * scale) > 0.97


@pytest.mark.parametrize("told", ["normals", "scanner"])
def test_the_file_says_whether_a_box_is_a_room(told):
    points, normals = cuboid((0, 0, 0), (5, 4, 3), 100)
    hint = {"normals": -normals} if told == "normals" else {"scanner": np.array([2, 2, 1.5])}
    room = hyperflow.mesh(points, **hint)
    assert room.surface == "open" and "from within" in room.reason and facing(room, points, -normals) > 0.99
    assert solid(hyperflow.mesh(points)).volume == pytest.approx(60, rel=0.02)


def test_classes_of_land_outrank_the_classifier():
    points = sphere(3000)
    kinds = [hyperflow.mesh(hyperflow.Scan(points, classes=np.full(3000, each, "u1"))).surface for each in (2, 5)]
    assert kinds == ["open", "solid"]


@pytest.mark.parametrize("relief", [-4, -1, 2, 4])
def test_gentle_and_steep_land_faces_up(relief):
    mesh = hyperflow.mesh(terrain(2500, 3) * [60, 45, 50 * relief])
    assert mesh.surface == "open" and upwards(mesh) > 0.99 and mesh.pieces == 1


def test_a_floor_faces_the_things_on_it_upside_down_too():
    mesh = hyperflow.mesh(noisy(things_on_a_floor(20_000), 0.001) * [1, -1, -1])
    sheet = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    assert mesh.surface == "open" and np.mean(sheet.face_normals[sheet.triangles_center[:, 2] > -0.01, 2] < 0) > 0.98
    assert not mesh.warnings


def test_a_tripods_floor_is_meshed_once_however_far_it_runs():
    rays = sphere(30_000)
    points = noisy(rays[rays[:, 2] < -0.02] * -1.5 / rays[rays[:, 2] < -0.02, 2:], 0.002)
    mesh = hyperflow.mesh(points)
    sheet = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    near = np.hypot(*sheet.triangles_center[:, :2].T) < 15
    assert mesh.surface == "open" and upwards(mesh) > 0.99
    assert sheet.area_faces[near].sum() == pytest.approx(np.pi * 15**2, rel=0.06)


def test_the_rings_of_a_cars_lidar_are_sheets():
    turn, rise = (
        each.ravel() for each in np.meshgrid(np.radians(np.arange(0, 360, 0.5)), np.radians(np.arange(-15, 16, 2)))
    )
    rays = np.c_[np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)]
    reaches = np.minimum(np.where(rays[:, 2] < 0, -1.8 / rays[:, 2], 99), 7 / (np.abs(rays[:, 1]) + 1e-9))
    points = noisy((rays * reaches[:, None])[reaches < 35], 0.01)
    mesh = hyperflow.mesh(points)
    assert mesh.surface == "open" and np.mean(distances(points, mesh) < 0.2) > 0.95
    normals = np.where(np.abs(points[:, 1:2]) > 6.95, -np.sign(points) * [0, 1, 0], [0, 0, 1])
    assert facing(mesh, points, normals) > 0.95


def test_small_holes_in_a_place_are_patched_and_large_ones_stay():
    points = terrain(150_000)
    small, large = (np.hypot(points[:, 0] - x, points[:, 1]) for x in (-0.5, 0.4))
    sheet = as_trimesh(hyperflow.mesh(points[(small > 0.028) & (large > 0.2)]))
    assert sheet.euler_number == 0 and sheet.is_winding_consistent


@pytest.mark.parametrize("marks", [(-9999,), (-32768, -9999), (3.4e38,)])
def test_heights_that_stand_for_no_data_are_dropped_with_a_count(marks):
    points = terrain(3000) * 50 + [0, 0, 300]
    marked = points.copy()
    marked[:600, 2] = np.resize(marks, 600)
    mesh = hyperflow.mesh(marked)
    assert mesh.dropped == 600 and "600 points" in mesh.warnings[0]
    np.testing.assert_array_equal(mesh.vertices, hyperflow.mesh(points[600:]).vertices)


def test_a_real_height_of_such_a_number_is_kept():
    assert hyperflow.mesh(box(3000) * 999, quality="preview").dropped == 0


@pytest.mark.parametrize(("teeth", "count", "seed"), [(24, 25_000, 0), (36, 50_000, 1)])
def test_a_gear_is_a_solid_with_all_its_teeth(teeth, count, seed):
    wheel = cogwheel(teeth).apply_transform(
        trimesh.transformations.random_rotation_matrix(np.random.default_rng(seed).random(3))
    )
    mesh = hyperflow.mesh(noisy(trimesh.sample.sample_surface(wheel, count, seed=seed)[0], 0.002))
    assert solid(mesh).volume == pytest.approx(wheel.volume, rel=0.02) and solid(mesh).euler_number == 0
    assert np.mean(distances(mesh.vertices[::10], wheel) > 0.015) < 0.02


def test_a_dense_knob_does_not_take_the_place_of_its_thinly_scanned_box():
    knob = 0.04 * sphere(60_000)
    points = np.r_[box(2500), knob[knob[:, 2] > 0] + [0.3, 0.2, 1]] @ Rotation.random(None, 1).as_matrix()
    mesh = hyperflow.mesh(points)
    assert solid(mesh).volume == pytest.approx(8, rel=0.05) and mesh.pieces == 1


def test_a_scrap_of_wall_far_behind_an_object_grows_no_balloon():
    mesh = hyperflow.mesh(np.r_[sphere(8000), terrain(400) + np.array([0, 0, 12])])
    assert mesh.pieces == 1 and "misses a part" in mesh.warnings[0]


def test_a_facade_that_is_asked_to_be_solid_keeps_its_detail_and_grows_no_balloon():
    points = terrain(120_000) * [1, 0.6, 0]
    points[:, 2] = 0.006 * np.sin(70 * points[:, 0]) * np.sin(70 * points[:, 1])
    mesh = hyperflow.mesh(points, surface="solid")
    assert solid(mesh).extents[2] < 0.08 and distances(points[::50], mesh).mean() < 0.0006


def test_a_splat_of_one_house_is_a_solid(outside_data):
    assert solid(hyperflow.mesh(hyperflow.read_scan(outside_data / "scans/balloon_house.spz"))).volume > 0
