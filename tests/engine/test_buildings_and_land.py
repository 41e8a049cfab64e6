"""Places at a given detail, lidar's classes, and what is added to a place when that is asked for."""

import re

import igl
import laspy
import numpy as np
import pytest
import trimesh
from clouds import ellipsoid, noisy, rooms, terrain
from measures import as_trimesh, distances, solid

import hyperflow
from hyperflow.cli.main import main

HOUSES = ((-25, -10, -5, 2, 7), (5, 10, 30, 22, 11), (10, -30, 22, -14, 5))  # x, y to x, y, and height


def hill(x, y):
    return 3 * np.sin(x / 18) * np.cos(y / 25) + 0.05 * x


def town(count=80_000, seed=0):
    """From the air, with classes: roofs but no walls, and trees that hide most of the ground under them."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(-45, 45, (2, count))
    z, classes = hill(x, y), np.full(count, 2, np.uint8)
    for left, front, right, back, height in HOUSES:
        on = (left < x) & (x < right) & (front < y) & (y < back)
        z[on], classes[on] = height + 0.4 * np.minimum(y[on] - front, back - y[on]), 6
    for middle in ((-30, 25), (-20, -30), (35, -5)):
        crown = 36 - (x - middle[0]) ** 2 - (y - middle[1]) ** 2
        on = (crown > 0) & (random.random(count) < 0.85)
        z[on], classes[on] = z[on] + 6 + np.sqrt(crown[on]) * random.uniform(0, 1, on.sum()), 5
    return hyperflow.Scan(noisy(np.c_[x, y, z], 0.02), classes=classes)


def borders(mesh):
    return len(igl.boundary_loop_all(mesh.faces))


@pytest.mark.parametrize("classed", [True, False])
def test_the_ground_alone_is_one_sheet_with_no_overhangs_whether_or_not_the_file_has_classes(classed):
    result = hyperflow.mesh(town() if classed else town().points, classes="Ground")
    assert (result.method, result.pieces, borders(result)) == ("terrain", 1, 1)
    assert as_trimesh(result).face_normals[:, 2].min() > 0
    assert np.quantile(np.abs(result.vertices[:, 2] - hill(*result.vertices[:, :2].T)), 0.95) < 0.3


@pytest.mark.parametrize("classed", [True, False])
def test_roofs_seen_from_the_air_get_their_walls(classed):
    result = hyperflow.mesh(town() if classed else town().points)
    walls = [[left, (front + back) / 2, height - 1.5] for left, front, _, back, height in HOUSES]
    ridges = [[left + 5, (front + back) / 2, height + 0.2 * (back - front)] for left, front, _, back, height in HOUSES]
    assert result.method == "site" and distances(walls + ridges, result).max() < 0.5
    assert np.median(distances(town().points[town().classes == 5][::20], result)) < 0.5


def test_classes_are_named_or_numbered_and_a_mistake_is_explained():
    named, numbered = (hyperflow.mesh(town(20_000), classes=each) for each in ("ground; Buildings ", [2, "6"]))
    assert np.array_equal(named.vertices, numbered.vertices) and distances([[-30, 25, 8]], named) > 5
    for scan, classes, words in (
        (town(2000), "trees", "'trees' is not a class"),
        (town(2000), "water", "it has ground, vegetation, building"),
        (town(2000).points, "building", "no classes"),
        (town(2000), "", "at least one"),
    ):
        with pytest.raises(hyperflow.HyperFlowError, match=words):
            hyperflow.mesh(scan, classes=classes)


def test_the_command_line_keeps_the_classes_of_a_las_file(tmp_path):
    scan, file = town(20_000), laspy.create(point_format=1)
    (file.x, file.y, file.z), file.classification, file.intensity = scan.points.T, scan.classes, scan.classes * 40
    file.write(tmp_path / "a.las")
    assert np.array_equal(hyperflow.read_scan(tmp_path / "a.las").intensities, scan.classes * 40)
    assert main(["mesh", str(tmp_path / "a.las"), "--classes", "ground", "--fill", "3", "-o", f"{tmp_path}/a.ply"]) == 0
    written = trimesh.load(tmp_path / "a.ply", process=False)
    assert written.bounds[1, 2] < 5 and borders(written) > len(HOUSES)


def test_a_solid_of_land_is_a_block_with_straight_sides_and_a_flat_bottom():
    result = hyperflow.mesh(terrain(30_000), surface="solid")
    block = solid(result)
    assert result.method == "block" and not result.warnings and result.fit_error < 0.001
    assert block.volume == pytest.approx(4 * -result.vertices[:, 2].min(), rel=0.03)
    downwards = block.face_normals[block.face_normals[:, 2] < 0.5, 2]
    assert np.allclose(downwards, np.rint(downwards), atol=1e-6)


@pytest.mark.parametrize("flatness", [0, 1])
def test_holes_are_patched_up_to_a_width_and_count_as_guessed(flatness):
    points = terrain(40_000) * [1, 1, flatness]
    small, large = (np.hypot(points[:, 0] - x, points[:, 1]) < radius for x, radius in ((-0.5, 0.15), (0.4, 0.35)))
    scan = noisy(points[~small & ~large], 0.0005)
    results = [hyperflow.mesh(scan, surface="open", fill=fill) for fill in (None, 0.4, 1.0)]
    assert [borders(each) for each in results] == [3, 2, 1]
    assert distances(points[small], results[1]).max() < (0.015 if flatness else 0.002)
    assert results[2].distances.max() > 0.15
    assert results[0].guessed < 0.005 and results[2].guessed == pytest.approx(0.09, abs=0.02)


@pytest.mark.parametrize("options", [{"classes": "ground"}, {"surface": "solid"}, {"surface": "open"}])
@pytest.mark.parametrize("detail", [None, 1, 500])
def test_birds_and_a_far_scrap_spoil_no_land_at_any_detail(options, detail):
    land, birds = terrain(8000) * 50, np.array([[0, 0, 30], [20, -9, 25], [-30, 12, 35]])
    points = np.r_[land, birds, terrain(100) * 0.7 + [3000, 0, 0]]
    result = hyperflow.mesh(hyperflow.Scan(points, classes=np.full(len(points), 2, "u1")), detail=detail, **options)
    assert result.vertices[:, 2].max() < 5 and distances(land[::10], result).mean() < 0.3


def test_classed_land_need_not_be_level():
    scan = hyperflow.Scan(terrain(8000)[:, [1, 2, 0]], classes=np.full(8000, 2, "u1"))
    assert hyperflow.mesh(scan, classes="ground").fit_error < 0.002


def test_flat_walls_take_few_faces_unless_their_colours_need_more():
    points, normals = rooms(600)
    plain = hyperflow.mesh(noisy(points, 0.002), normals=normals)
    checks = np.repeat(255 * (np.floor(points * 2 + 0.3).sum(axis=1, keepdims=True) % 2), 3, axis=1).astype(np.uint8)
    coloured = hyperflow.mesh(noisy(points, 0.002), normals=normals, colours=checks)
    assert (
        len(plain.faces) < len(points) / 5
        and len(coloured.faces) > 3 * len(plain.faces)
        and distances(points[::20], plain).mean() < 0.0015
    )
    assert plain.fit_error == pytest.approx(distances(noisy(points, 0.002)[::20], plain).mean(), rel=0.1)


def test_tiles_join_without_a_seam_and_keep_finer_detail():
    points = terrain(250_000)
    points[:, 2] += 0.004 * np.sin(90 * points[:, 0])
    shares = []
    options = {"surface": "open", "quality": "preview"}
    tiled, whole = (
        hyperflow.mesh(points, detail=0.006, progress=shares.append, **options),
        hyperflow.mesh(points, **options),
    )
    assert (tiled.pieces, borders(tiled), as_trimesh(tiled).euler_number) == (1, 1, 1)
    assert as_trimesh(tiled).is_winding_consistent and len(shares) > 10 and shares == sorted(shares)
    assert distances(points[::50], tiled).mean() < distances(points[::50], whole).mean() / 3


def test_detail_sets_a_solids_cells_and_too_fine_a_one_is_refused_with_one_that_fits(monkeypatch):
    coarse, fine = (hyperflow.mesh(ellipsoid(60_000), detail=each) for each in (0.04, 0.02))
    assert len(fine.faces) == pytest.approx(4 * len(coarse.faces), rel=0.15) and solid(coarse).euler_number == 2
    monkeypatch.setattr("hyperflow.meshing.pipeline.MAX_CELLS", 10_000)
    with pytest.raises(hyperflow.HyperFlowError, match="too fine") as refusal:
        hyperflow.mesh(ellipsoid(60_000), detail=0.001)
    assert (
        len(hyperflow.mesh(ellipsoid(60_000), detail=float(re.findall(r"(\S+) would", str(refusal.value))[0])).faces)
        > 12_000
    )
