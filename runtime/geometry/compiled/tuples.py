"""Single vectors for compiled loops, as tuples, which cost no allocation."""

import math

import numpy as np

from .loops import compiled

Vector = tuple[float, float, float]
Symmetric = tuple[Vector, Vector]
"""A 3 x 3 matrix as (xx, yy, zz) and (xy, yz, zx)."""
ZERO = (0.0, 0.0, 0.0)


@compiled
def row(array: np.ndarray, index: int) -> Vector:
    return np.float64(array[index, 0]), np.float64(array[index, 1]), np.float64(array[index, 2])  # type: ignore[return-value]


@compiled
def put(array: np.ndarray, index: int, a: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = a


@compiled
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@compiled
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@compiled
def inner(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def normalised(a: Vector) -> Vector:
    return scaled(a, 1 / math.sqrt(inner(a, a) + 1e-100))


@compiled
def plus_square(matrix: Symmetric, a: Vector, times: float) -> Symmetric:
    """matrix + times * a a'."""
    squares, products = (a[0] * a[0], a[1] * a[1], a[2] * a[2]), (a[0] * a[1], a[1] * a[2], a[2] * a[0])
    return plus(matrix[0], squares, times), plus(matrix[1], products, times)


@compiled
def times(matrix: Symmetric, a: Vector) -> Vector:
    (xx, yy, zz), (xy, yz, zx) = matrix
    return inner((xx, xy, zx), a), inner((xy, yy, yz), a), inner((zx, yz, zz), a)


@compiled
def adjugate(matrix: Symmetric, shift: float) -> tuple[Vector, Vector, Vector, float]:
    """The rows of the adjugate of matrix + shift * I, and its determinant."""
    (xx, yy, zz), (xy, yz, zx) = matrix
    a, b, c = (xx + shift, xy, zx), (xy, yy + shift, yz), (zx, yz, zz + shift)
    return cross(b, c), cross(c, a), cross(a, b), inner(a, cross(b, c))


@compiled
def least_axis(matrix: Symmetric) -> tuple[Vector, Vector]:
    """The eigenvalues in rising order, by Cardano's formula, and the first one's eigenvector."""
    mean = (matrix[0][0] + matrix[0][1] + matrix[0][2]) / 3
    centred = minus(matrix[0], (mean, mean, mean))
    spread = math.sqrt((inner(centred, centred) + 2 * inner(matrix[1], matrix[1])) / 6) + 1e-40
    angle = math.acos(min(max(adjugate(matrix, -mean)[3] / (2 * spread**3), -1.0), 1.0)) / 3
    most, least = mean + 2 * spread * math.cos(angle), mean + 2 * spread * math.cos(angle + 2 * math.pi / 3)
    axis, second, third, _ = adjugate(matrix, -least)
    for other in (second, third, (0.0, 0.0, 1e-45)):
        if inner(other, other) > inner(axis, axis):
            axis = other
    return (max(least, 0.0), max(3 * mean - most - least, 0.0), most), normalised(axis)
