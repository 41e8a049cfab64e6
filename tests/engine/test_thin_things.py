"""Thin walls, twigs and wires, and sides that are taken from a mirror image."""

import numpy as np
import pytest
import trimesh
from clouds import ellipsoid, noisy, terrain, turned
from measures import distances, solid
from trimesh.boolean import difference, union
from trimesh.creation import annulus, box, cylinder, icosphere
from trimesh.transformations import translation_matrix as moved

import hyperflow

WALL = 0.012
WALLED = {
    "box": lambda: difference([box([1, 0.7, 0.5]), box([1 - 2 * WALL, 0.7 - 2 * WALL, 0.5], moved([0, 0, WALL]))]),
    "pipe": lambda: annulus(0.15 - WALL, 0.15, 1, 96),
    "bowl": lambda: difference([icosphere(5, 0.5), icosphere(5, 0.5 - WALL), box([2, 2, 1], moved([0, 0, 0.5]))]),
}


def scan_of(shape, count, noise=0.0008):
    return noisy(trimesh.sample.sample_surface(shape, count, seed=count)[0], noise)


def rod(start, end, radius):
    return cylinder(radius, segment=[start, end], sections=16)


@pytest.mark.parametrize("count", [2000, 15_000, 200_000])
@pytest.mark.parametrize("name", WALLED)
def test_two_close_layers_are_a_wall_however_many_points_show_it(name, count):
    truth = WALLED[name]()
    result = hyperflow.mesh(turned(scan_of(truth, count), count))
    assert solid(result).volume == pytest.approx(truth.volume, rel=0.1)
    assert "thin walls" in result.reason and not result.warnings


def test_holes_in_sheet_metal_stay_open_and_keep_their_size():
    bores = [cylinder(radius, 1, transform=moved([x, 0, 0])) for radius, x in ((0.08, 0.2), (0.04, -0.2))]
    truth = difference([box([1, 0.6, 0.4]), box([1, 1, 0.4], moved([WALL, 0, WALL])), *bores])
    result = hyperflow.mesh(scan_of(truth, 20_000))
    assert solid(result).euler_number == -2
    assert distances([[0.2, 0, -0.195], [-0.2, 0, -0.195]], result) == pytest.approx([0.08, 0.04], abs=0.012)


def test_one_layer_with_an_open_side_is_a_block_and_says_so_unless_walls_are_asked_for():
    points = scan_of(box([1, 0.7, 0.5]), 20_000)
    points = points[points[:, 2] > -0.245]
    block, hollow = hyperflow.mesh(points), hyperflow.mesh(points, method="walls")
    assert solid(block).volume == pytest.approx(0.35, rel=0.05) and "flat base" in block.reason
    assert solid(hollow).volume < 0.03 and hollow.guessed < 0.02


def tree(seed):
    random, limbs, tips = np.random.default_rng(seed), [], [(np.zeros(3), np.array([0, 0, 1.0]), 0.03, 0.5)]
    for _ in range(13):
        start, heading, radius, reach = tips.pop(0)
        limbs.append(rod(start, end := start + heading * reach, radius))
        for turn in random.uniform(0, 6) + np.arange(3) * 2.1:
            bent = heading + 0.7 * np.array([np.cos(turn), np.sin(turn), 0])
            tips.append((end, bent / np.linalg.norm(bent), radius * 0.45, reach * 0.75))
    return union(limbs)


@pytest.mark.parametrize(("seed", "count"), [(0, 5000), (1, 25_000)])
def test_a_bare_tree_becomes_tubes_of_its_own_thickness(seed, count):
    truth = tree(seed)
    result = hyperflow.mesh(scan_of(truth, count))
    assert result.method == "tubes" and result.pieces == 1
    assert solid(result).volume == pytest.approx(truth.volume, rel=0.15)
    assert np.quantile(distances(result.vertices, truth), 0.95) < 0.006


def test_an_aerial_is_joined_to_the_body_that_carries_it():
    wire = scan_of(rod([0, 0, 0.4], [0.3, 0, 1.3], 0.003), 400)
    result = hyperflow.mesh(np.r_[noisy(ellipsoid(40_000), 0.0008), wire])
    assert result.method == "normals" and "wires" in result.reason and result.pieces == 1
    assert solid(result).volume == pytest.approx(1.005, rel=0.02)
    assert distances(wire, result).mean() < 0.002


def test_a_wire_over_land_is_a_tube_while_the_land_stays_a_sheet():
    wire = scan_of(rod([-0.8, 0, 0.4], [0.8, 0.3, 0.4], 0.004), 1200)
    result = hyperflow.mesh(np.r_[terrain(40_000), wire], surface="open")
    high = trimesh.Trimesh(result.vertices, result.faces[result.vertices[result.faces[:, 0], 2] > 0.3])
    assert high.is_watertight and high.volume == pytest.approx(np.pi * 0.004**2 * 1.63, rel=0.25)


def test_a_scanners_own_lines_are_no_wires():
    points = terrain(30_000)
    points[:, 0] = np.round(points[:, 0] * 12) / 12
    points[:, 2] = 0.08 * np.sin(4 * points[:, 0]) * np.cos(3 * points[:, 1])
    result = hyperflow.mesh(noisy(points, 0.0005), surface="open")
    assert "wires" not in result.reason and np.median(distances(terrain(500) * 0.9, result)) < 0.01


def beast():
    """Symmetric in X only."""
    limbs = [icosphere(3, r).apply_translation([side * x, y, z]) for r, x, y, z in LIMBS for side in (1, -1)]
    return union([icosphere(4).apply_scale([0.25, 0.5, 0.2]), *limbs])


LIMBS = ((0.11, 0.22, 0.2, -0.1), (0.08, 0.2, -0.27, -0.12), (0.09, 0.05, 0.45, 0.15))


def test_a_missing_side_comes_from_the_mirror_image_and_counts_as_guessed():
    points, faces = trimesh.sample.sample_surface(truth := beast(), 6000, seed=0)
    hidden = (truth.face_normals[faces] @ np.array([[0.5, 0.5], [0.3, -0.3], [0.8, -0.8]])).max(axis=1) < 0
    mirrored, plain = (hyperflow.mesh(noisy(points[~hidden], 0.001), mirror=each) for each in (True, False))
    assert "mirror" in mirrored.reason and "mirror" not in plain.reason and mirrored.guessed > 0.08
    assert distances(points[hidden], mirrored).mean() < distances(points[hidden], plain).mean() / 2


def test_a_part_on_one_side_of_a_whole_scan_gets_no_twin():
    lopsided = union([beast(), icosphere(3, 0.12).apply_translation([0.25, -0.03, 0.1])])
    result = hyperflow.mesh(scan_of(lopsided, 3000, 0.002))
    assert distances(result.vertices, lopsided).max() < 0.03
