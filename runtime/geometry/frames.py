"""The frames in which models see their shapes."""

import numpy as np

FAR_SIZES = 10


def bounding_ball(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre of the bounding box, and the distance from it to the farthest point."""
    columns = np.ascontiguousarray(points.T)  # numpy reduces long rows much faster than short ones
    centre = (columns.min(axis=1) + columns.max(axis=1)) / 2
    return centre, float(np.sqrt(np.square(columns - centre[:, None]).sum(axis=0).max()))


def far_offset(points: np.ndarray) -> np.ndarray:
    """The points' centre if they are so far from the origin that float32 would blur them, else zero."""
    low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
    centre = (low + high) / 2
    return centre if np.abs(centre).max() > FAR_SIZES * (high - low).max() else np.zeros(3)


def in_unit_ball(points: np.ndarray) -> np.ndarray:
    centre, radius = bounding_ball(points)
    return (points - centre) / radius


def principal_axes(points: np.ndarray) -> np.ndarray:
    """A rotation whose rows are the directions of least, middle and greatest spread."""
    axes = np.linalg.eigh(np.cov(points.T))[1].T
    return axes * np.linalg.det(axes)
