"""Simple solids, and points on the outside of their union."""

from dataclasses import dataclass

import numpy as np

from hyperflow.geometry.sphere import unit_sphere
from hyperflow.geometry.triangles import area_vectors, sample_by_area

ROUND, SQUARE = 2.0, 24.0


@dataclass(frozen=True)
class Solid:
    """A superellipsoid: by its two exponents a ball, a cylinder, a box or something between."""

    centre: np.ndarray
    axes: np.ndarray
    """Rows: two half-widths, then the half-length."""
    section: float = SQUARE
    ends: float = SQUARE
    taper: float = 0.0

    def gauge(self, points: np.ndarray) -> np.ndarray:
        """Under 1 inside, and 1 on the surface."""
        local = (points - self.centre) @ np.linalg.inv(self.axes)
        local[:, :2] /= 1 - self.taper * local[:, 2:].clip(-1, 1)
        return self._norm(local)

    def area(self) -> float:
        return float(np.linalg.norm(area_vectors(*self._mesh()), axis=1).sum())

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        return sample_by_area(*self._mesh(), count, random)[0]

    def _mesh(self) -> tuple[np.ndarray, np.ndarray]:
        directions, faces = unit_sphere(600)
        local = directions / self._norm(directions)[:, None]
        local[:, :2] *= 1 - self.taper * local[:, 2:]
        return self.centre + local @ self.axes, faces

    def _norm(self, local: np.ndarray) -> np.ndarray:
        x, y, z = np.abs(local).T.clip(1e-6, 10)
        return ((x**self.section + y**self.section) ** (self.ends / self.section) + z**self.ends) ** (1 / self.ends)


def block(centre: object, half_sizes: object, section: float = SQUARE, ends: float = SQUARE, taper: float = 0) -> Solid:
    return Solid(np.array(centre, float), np.diag(np.array(half_sizes, float)), section, ends, taper)


def rod(start: np.ndarray, end: np.ndarray, radius: float, section: float = ROUND, taper: float = 0) -> Solid:
    """It overshoots both ends, so that rods in a chain join."""
    half = (end - start) / 2
    across = np.linalg.svd(half[None])[2][1:] * radius
    return Solid(start + half, np.vstack([across, half * (1 + radius / np.linalg.norm(half))]), section, 5.0, taper)


def mirrored(solids: list[Solid]) -> list[Solid]:
    """The solids, and their images in the plane X = 0."""
    flip = np.array([-1, 1, 1])
    return solids + [Solid(s.centre * flip, s.axes * flip, s.section, s.ends, s.taper) for s in solids]


def outside_points(solids: list[Solid], hollows: list[Solid], count: int, random: np.random.Generator) -> np.ndarray:
    """Up to `count` points, by area, on the union of `solids` once `hollows` are cut from it."""
    parts = solids + hollows
    areas = np.array([part.area() for part in parts])
    counts = np.ceil(count * areas / areas.sum()).astype(int)
    points = np.concatenate([part.sample(share, random) for part, share in zip(parts, counts, strict=True)])
    owners = np.repeat(np.arange(len(parts)), counts)
    inside = np.array([(part.gauge(points) < 1) & (owners != index) for index, part in enumerate(parts)])
    in_solid, in_hollow = inside[: len(solids)].any(axis=0), inside[len(solids) :].any(axis=0)
    return points[(in_solid == (owners >= len(solids))) & ~in_hollow]
