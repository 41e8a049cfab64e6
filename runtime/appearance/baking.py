"""Baking a cloud's colours, and a detailed mesh's normals, into textures. Their first row is the bottom one."""

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt

from ..errors import HyperFlowError
from ..geometry.compiled.loops import compiled, in_parallel
from ..geometry.compiled.tuples import ZERO, cross, inner, normalised, plus, put, row, scaled
from ..geometry.meshes.triangles import Surface, area_vectors, dotted
from ..geometry.points.kdtree import KDTree
from ..geometry.vectors import length, unit
from ..limits import check_texture_size
from .colouring import colours_at

TEXELS_PER_SAMPLE = 3  # more than this would only repeat the samples, so the picture is baked smaller and enlarged
SMALLEST_BAKE = 1024


class Texels:
    """The texels that a mesh's triangles cover, given their (triangles, 3, 2) UVs."""

    def __init__(self, uvs: np.ndarray, size: int, samples: int) -> None:
        check_texture_size(size)
        self._size = side = size
        while side // 2 >= SMALLEST_BAKE and side**2 / 2 > TEXELS_PER_SAMPLE * samples:
            side //= 2
        owners, weights = np.full((side, side), -1, np.int32), np.zeros((side, side, 3), np.float32)
        _rasterise(uvs.astype(float) * side - 0.5, owners, weights)
        covered = np.flatnonzero(owners >= 0)
        if not len(covered):
            raise HyperFlowError("The mesh's UVs cover none of the texture.")
        self._faces, self._weights = owners.ravel()[covered], weights.reshape(-1, 3)[covered]
        # Empty texels repeat the nearest covered one, so that filtering shows no seams.
        rows, columns = distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
        self._sources = (np.cumsum(owners >= 0, dtype=np.int32) - 1).take(rows * side + columns)

    def at(self, corners: np.ndarray) -> np.ndarray:
        """Each texel's mixture of (triangles, 3, k) values."""
        mixed = np.empty((len(self._faces), corners.shape[2]), np.float32)
        in_parallel(_mix, len(mixed), np.ascontiguousarray(corners, np.float32), self._faces, self._weights, mixed)
        return mixed

    def picture(self, values: np.ndarray) -> np.ndarray:
        image = Image.fromarray(values.take(self._sources, axis=0))
        return np.asarray(image.resize((self._size, self._size), Image.Resampling.BILINEAR))


def colour_map(texels: Texels, places: np.ndarray, points: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The texels' `places` and the `points` should be near the origin."""
    return texels.picture(colours_at(places, KDTree(points), colours))


def normal_map(texels: Texels, places: np.ndarray, frames: np.ndarray, heavy: Surface) -> np.ndarray:
    """In tangent space with green up, as Blender and glTF both read it. `frames` are a normal, a tangent and a sign."""
    areas = area_vectors(*heavy)
    centres, owners = dotted(*heavy, len(places) // 8)
    facings = unit(areas).astype(np.float32)[owners]
    # Lifted along their normals, the two sides of a thin part cannot be mistaken for each other.
    lift = np.float32(0.5 * np.sqrt(length(areas).sum() / len(centres)))
    distances, near = KDTree((centres + lift * facings).astype(np.float32)).nearest(
        places + lift * frames[:, :3], 4, 0.3
    )
    shades = np.empty((len(frames), 3), np.float32)
    in_parallel(_in_tangent_space, len(frames), frames, distances, near, facings, lift, shades)
    return texels.picture((127.5 * (shades + 1)).round().astype(np.uint8))


@compiled
def _rasterise(corners: np.ndarray, owners: np.ndarray, weights: np.ndarray) -> None:
    """A face takes the texels whose centres it holds, and then the free ones that it only grazes."""
    for grazing in (0.0, 0.8):
        for face in range(len(corners)):
            (ax, ay), (bx, by), (cx, cy) = corners[face, 0], corners[face, 1], corners[face, 2]
            area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
            for y in range(max(int(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 2, len(owners))):
                for x in range(max(int(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 2, len(owners))):
                    v, w = (
                        ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area,
                        ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area,
                    )
                    if owners[y, x] < 0 and np.isfinite(v + w):
                        u, v, w = max(1 - v - w, 0.0), max(v, 0.0), max(w, 0.0)
                        u, v, w = scaled((u, v, w), 1 / (u + v + w))
                        if (u * ax + v * bx + w * cx - x) ** 2 + (
                            u * ay + v * by + w * cy - y
                        ) ** 2 < grazing**2 + 1e-9:
                            owners[y, x] = face
                            put(weights[y], x, (u, v, w))


@compiled
def _mix(start: int, stop: int, corners: np.ndarray, faces: np.ndarray, weights: np.ndarray, mixed: np.ndarray) -> None:
    for texel in range(start, stop):
        for column in range(mixed.shape[1]):
            mixed[texel, column] = 0
            for corner in range(3):
                mixed[texel, column] += weights[texel, corner] * corners[faces[texel], corner, column]


@compiled
def _in_tangent_space(
    start: int, stop: int, frames: np.ndarray, distances: np.ndarray, near: np.ndarray, facings: np.ndarray,
    width: float, shades: np.ndarray,
) -> None:  # fmt: skip
    for texel in range(start, stop):
        normal, wanted = row(frames, texel), ZERO
        tangent = plus(ZERO, (frames[texel, 3], frames[texel, 4], frames[texel, 5]), 1.0)
        across = scaled(cross(normal, tangent), frames[texel, 6])
        for rank in range(near.shape[1]):
            facing = row(facings, near[texel, rank])
            wanted = plus(wanted, facing, max(inner(facing, normal), 0.0) / (distances[texel, rank] ** 2 + width**2))
        wanted = plus(normalised(wanted), normal, 1e-3)
        # Mixed across a face, the three axes are no longer square, so this inverts them in full.
        shade = (
            inner(wanted, cross(across, normal)),
            inner(wanted, cross(normal, tangent)),
            inner(wanted, cross(tangent, across)),
        )
        put(shades, texel, normalised(scaled(shade, frames[texel, 6])))
