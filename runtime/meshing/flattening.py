"""Finding the flat faces of a mesh that lies on few, noisy points, so that they do not ripple with the noise."""

import os

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..geometry.fairing import Membrane
from ..geometry.frames import principal_axes

LEAST_POINTS, MOST_FACES, TRIALS, PARALLEL, CURVED, ROUGHER, BAND = eval(
    os.environ.get("FL", "20,24,60,0.94,3.5,1.35,1.5")
)


def flat_faces(
    vertices: np.ndarray, normals: np.ndarray, membrane: Membrane, points: np.ndarray, nearest: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """A mask of the vertices on flat faces, and each one's plane as a normal and a level.

    `nearest` is each point's vertex. A face is flat if bending it explains its points no better than chance would.
    """
    planes, free = np.zeros((len(vertices), 4), np.float32), np.ones(len(vertices), bool)
    for _ in range(6):
        normals = membrane.mean @ normals
    calm = np.linalg.norm(normals, axis=1)
    normals = normals / calm[:, None]
    seeds = nearest[np.argsort(-calm[nearest])][: len(nearest) * 2 // 3]
    found, band = 0, BAND * noise + 1e-4
    for _ in range(TRIALS):
        seeds = seeds[free[seeds]]
        if not len(seeds) or found == MOST_FACES:
            break
        seed, seeds = seeds[0], seeds[1:]
        normal, level, members = normals[seed], normals[seed] @ vertices[seed], np.array([seed])
        for _ in range(3):
            near = np.flatnonzero((normals @ normal > PARALLEL) & (np.abs(vertices @ normal - level) < band) & free)
            if not len(near):
                break
            labels = connected_components(membrane.mean[near][:, near], directed=False)[1]
            shared = np.bincount(labels, np.isin(near, members, kind="table"))
            members = near[labels == shared.argmax()]
            own = points[np.isin(nearest, members, kind="table")].astype(float)
            if len(own) < LEAST_POINTS / 2 or not shared.any():
                break
            axes = principal_axes(own)
            normal = (axes[0] * np.sign(axes[0] @ normal)).astype(np.float32)
            level = own.mean(axis=0) @ normal
        else:
            if len(own) >= LEAST_POINTS and _is_flat((own - own.mean(axis=0)) @ axes.T, noise):
                planes[members], free[members], found = (*normal, level), False, found + 1
        seeds = seeds[~np.isin(seeds, members, kind="table")]
    return ~free, planes


def _is_flat(points: np.ndarray, noise: float) -> bool:
    """Fisher's test of a quadric against a plane, on points whose first coordinate is across it."""
    heights, u, v = points.T
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=1)
    left = np.square(heights - terms @ np.linalg.lstsq(terms, heights, rcond=None)[0]).sum()
    return bool(
        (heights @ heights - left) / 3 < CURVED * left / (len(u) - 6) + 1e-12 and heights.std() < ROUGHER * noise + 1e-5
    )
