"""The frames in which models see their shapes."""

import numpy as np

FAR_SIZES = 200


def bounding_ball(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre of the bounding box, and the distance from it to the farthest point."""
    columns = np.ascontiguousarray(points.T)  # numpy reduces long rows much faster than short ones
    centre = (columns.min(axis=1) + columns.max(axis=1)) / 2
    return centre, float(np.sqrt(np.square(columns - centre[:, None]).sum(axis=0).max()))


def far_offset(points: np.ndarray) -> np.ndarray:
    """The points' centre if they are so far from the origin that float32 would blur them, else zero."""
    centre, size = middle_and_size(points)
    return centre if np.abs(centre).max() > FAR_SIZES * size else np.zeros(3)


def middle_and_size(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Of the bulk of the points. Rows of zeros are left out, since scanners write those for no return."""
    sample = points[:: len(points) // 10_000 + 1].astype(float)
    low, high = np.quantile(sample[sample.any(axis=1)] if sample.any() else sample, [0.02, 0.98], axis=0)
    return (low + high) / 2, float((high - low).max())


def in_unit_ball(points: np.ndarray) -> np.ndarray:
    centre, radius = bounding_ball(points)
    return (points - centre) / radius


def principal_axes(points: np.ndarray) -> np.ndarray:
    """A rotation whose rows are the directions of least, middle and greatest spread."""
    axes = np.linalg.eigh(np.cov(points.T))[1].T
    return axes * np.linalg.det(axes)
