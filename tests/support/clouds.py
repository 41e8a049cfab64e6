"""Clouds whose true surfaces are known."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
AXES = np.array([1.0, 0.6, 0.4])


def sphere(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def ellipsoid(count=600, seed=0):
    return sphere(count, seed) * AXES


def off_ellipsoid(points):
    return np.abs(np.linalg.norm(points / AXES, axis=1) - 1)


def torus(count, seed=0, tube=0.25):
    around, across = np.random.default_rng(seed).uniform(0, 2 * np.pi, (2, count))
    ring = 1 + tube * np.cos(across)
    return np.stack([ring * np.cos(around), ring * np.sin(around), tube * np.sin(across)], axis=1)


def off_torus(points):
    return np.abs(np.hypot(np.hypot(points[:, 0], points[:, 1]) - 1, points[:, 2]) - 0.25)


def box(count, seed=0):
    random = np.random.default_rng(seed)
    points = random.uniform(-1, 1, (count, 3))
    points[np.arange(count), random.integers(3, size=count)] = random.choice([-1, 1], count)
    return points


def noisy(points, deviation, seed=99):
    return points + np.random.default_rng(seed).normal(0, deviation, points.shape)


def turned(points, seed):
    return points @ Rotation.random(None, seed).as_matrix()


def bell(count, seed=0):
    """The top of an ellipsoid that stands on z = 0, with no underside."""
    points = ellipsoid(3 * count, seed)[:, ::-1] + [0, 0, 0.5]
    return points[points[:, 2] > 0][:count]


def is_in_bell(places):
    return (np.linalg.norm((places - [0, 0, 0.5])[:, ::-1] / AXES, axis=1) < 1) & (places[:, 2] > 0)


def terrain(count, seed=0):
    x, y = np.random.default_rng(seed).uniform(-1, 1, (2, count))
    return np.stack([x, y, 0.08 * np.sin(4 * x) * np.cos(3 * y)], axis=1)


def things_on_a_floor(count, seed=0):
    """A bell of volume 0.85, and a cube of volume 0.216."""
    floor, cube = terrain(count, seed) * [2.2, 2.2, 0], 0.3 * box(count // 8, seed) + [1.1, 0, 0.3]
    hidden = is_in_bell(floor + np.array([0, 0, 1e-3])) | (np.abs(floor - [1.1, 0, 0]).max(axis=1) < 0.3)
    return np.concatenate([floor[~hidden], bell(count // 4, seed), cube[cube[:, 2] > 1e-9]])
