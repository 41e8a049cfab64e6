"""Uneven, hollow, layered and stray-ridden clouds: each gets its right answer, or a warning with the true cause."""

import numpy as np
import pytest
from clouds import ellipsoid, noisy, off_ellipsoid, off_torus, sphere, terrain, torus, turned
from measures import solid

import hyperflow

BALL = 4 / 3 * np.pi


@pytest.mark.parametrize(("thinning", "tolerance"), [(10, 0.03), (100, 0.12)])
def test_a_thinly_scanned_half_of_a_torus_is_kept(thinning, tolerance):
    dense, thin = torus(20_000, tube=0.35), torus(20_000 // thinning, 1, tube=0.35)
    ring = solid(hyperflow.mesh(turned(np.concatenate([dense[dense[:, 0] > 0], thin[thin[:, 0] < 0]]), thinning)))
    assert (ring.body_count, ring.euler_number) == (1, 0) and ring.volume == pytest.approx(2.418, rel=tolerance)


def test_a_thinly_scanned_side_of_a_ball_is_no_sign_of_a_room():
    dense, thin = sphere(24_000), sphere(600, 1)
    ball = solid(hyperflow.mesh(np.concatenate([dense[dense[:, 2] > 0], thin[thin[:, 2] < 0]])))
    assert ball.volume == pytest.approx(BALL, rel=0.02) and ball.euler_number == 2


@pytest.mark.parametrize(("radius", "distance"), [(0.6, 2.6), (0.15, 7)])
def test_separate_things_stay_separate(radius, distance):
    parts = solid(hyperflow.mesh(np.concatenate([sphere(1500), sphere(300, 1) * radius + [distance, 0, 0]])))
    assert (parts.body_count, parts.euler_number) == (2, 4)
    assert parts.volume == pytest.approx(BALL * (1 + radius**3), rel=0.03)


def test_a_far_clump_is_ignored():
    mesh = hyperflow.mesh(np.concatenate([ellipsoid(), sphere(8) / 100 + 300]))
    assert off_ellipsoid(mesh.vertices).mean() < 0.03


@pytest.mark.parametrize(("count", "strays", "most"), [(3000, 150, 0.006), (800, 300, 0.02)])
def test_a_noisy_torus_among_strays_keeps_its_hole(count, strays, most):
    fog = np.random.default_rng(0).uniform(-1.5, 1.5, (strays, 3))
    mesh = hyperflow.mesh(np.concatenate([noisy(torus(count), 0.01), fog]))
    assert (solid(mesh).body_count, solid(mesh).euler_number) == (1, 0)
    assert off_torus(mesh.vertices).mean() < most and np.quantile(off_torus(mesh.vertices), 0.99) < 5 * most
    assert any("strays" in each for each in mesh.warnings) == (strays > 0.1 * count)


def test_a_fat_ring_of_few_points_has_its_hole():
    assert solid(hyperflow.mesh(torus(800, tube=0.43))).euler_number == 0


def test_a_scanned_cavity_is_kept():
    hollow = solid(hyperflow.mesh(np.concatenate([sphere(7000), 0.6 * sphere(2500, 1)])))
    assert hollow.volume == pytest.approx(BALL * (1 - 0.6**3), rel=0.02)


@pytest.mark.parametrize("on_a_grid", [True, False])
def test_points_that_fill_a_body_give_its_outside(on_a_grid):
    grid = np.indices((24, 24, 24)).reshape(3, -1).T / 11.5 - 1
    points = grid if on_a_grid else np.random.default_rng(0).uniform(-1, 1, (15_000, 3))
    mesh = hyperflow.mesh(points[np.linalg.norm(points, axis=1) < 1])
    assert solid(mesh).volume == pytest.approx(BALL, rel=0.1) and solid(mesh).euler_number == 2
    assert "fill a volume" in mesh.warnings[0]


def test_layers_too_close_to_tell_apart_are_named():
    sheets = np.concatenate([terrain(3000, layer) * [1, 1, 0] + [0, 0, 0.04 * layer] for layer in range(3)])
    assert any("layers too close" in each for each in hyperflow.mesh(sheets).warnings)


@pytest.mark.parametrize("length", [40, 120])
def test_a_long_pipe_is_a_rod(length):
    angles, heights = np.random.default_rng(0).uniform(0, [2 * np.pi, length], (6000, 2)).T
    rod = solid(hyperflow.mesh(turned(np.c_[np.cos(angles) / 2, np.sin(angles) / 2, heights], length)))
    assert rod.euler_number == 2 and rod.volume == pytest.approx(np.pi / 4 * length, rel=0.05)


def test_contour_rings_are_closed_without_overshooting():
    angle, height = (grid.ravel() for grid in np.meshgrid(np.arange(400) * np.pi / 200, np.linspace(-1, 1, 12)))
    tube = solid(hyperflow.mesh(np.stack([0.6 * np.cos(angle), 0.6 * np.sin(angle), height], axis=1)))
    assert tube.euler_number == 2 and tube.extents[2] < 2.12
    assert tube.volume == pytest.approx(np.pi * 0.36 * 2, rel=0.12)


def test_a_face_count_that_cannot_be_met_is_said_and_blamed_on_nothing_else():
    balls = np.concatenate([0.3 * sphere(200, index) + place for index, place in enumerate(np.ndindex(4, 4, 2))])
    mesh = hyperflow.mesh(balls, faces=100)
    assert solid(mesh).body_count == 32 and mesh.warnings[0].startswith("100 faces cannot hold")
    assert all("faces" in each for each in mesh.warnings)


def test_repeats_and_a_cameras_zeros_go_before_anything_else():
    points = ellipsoid() + np.array([0, 0, 3])
    mesh = hyperflow.mesh(np.concatenate([points, np.zeros((5000, 3)), points[:7], [[np.nan, 0, 0], [0, np.inf, 0]]]))
    assert mesh.dropped == 5009 and "5,009 points" in mesh.warnings[0]
    np.testing.assert_array_equal(mesh.vertices, hyperflow.mesh(points).vertices)
