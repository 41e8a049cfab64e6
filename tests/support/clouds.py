"""Clouds whose true surfaces are known."""

from pathlib import Path

import numpy as np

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
