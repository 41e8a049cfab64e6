"""Small things as an artist would build them."""

import numpy as np
import trimesh
from PIL import Image

CUBE = np.array(list(np.ndindex(2, 2, 2))) - 0.5
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
RED = (200, 30, 30)


def slab(centre, size):
    return CUBE * size + centre, QUADS


def wheel(centre, radius, sides):
    angles = np.arange(sides) * 2 * np.pi / sides
    rim = radius * np.c_[0 * angles, np.cos(angles), np.sin(angles)]
    tread = [(at, (at + 1) % sides, sides + (at + 1) % sides, sides + at) for at in range(sides)]
    caps = [tuple(range(sides))[::-1], tuple(range(sides, 2 * sides))]
    return np.r_[rim - [0.15, 0, 0], rim + np.array([0.15, 0, 0])] + centre, tread + caps


def van(length=4.0, sides=12):
    """Its pieces: a body with a sloped cabin, and four wheels."""
    cabin = slab((0, 0.1 * length, 1.35), (1.5, 0.55 * length, 0.8))
    cabin[0][[1, 5], 1] += 0.4
    wheels = [wheel((x, y * length, 0.42), 0.42, sides) for x in (-0.85, 0.85) for y in (-0.3, 0.3)]
    return [slab((0, 0, 0.7), (1.8, length, 0.7)), cabin, *wheels]


def write_obj(path, pieces):
    """The first piece is painted with a picture, and the rest are black. U is a polygon's size over 100."""
    Image.new("RGB", (4, 4), RED).save(path.with_name("paint.png"))
    path.with_name("van.mtl").write_text("newmtl paint\nKd 1 1 1\nmap_Kd paint.png\n\nnewmtl rubber\nKd 0 0 0\n")
    lines, start = ["mtllib van.mtl", *(f"vt {size / 100} 0.5" for size in range(1, 30))], 1
    for number, (vertices, polygons) in enumerate(pieces):
        lines += [f"v {x} {y} {z}" for x, y, z in vertices] + [f"usemtl {'rubber' if number else 'paint'}"]
        lines += ["f " + " ".join(f"{start + at}/{len(polygon)}" for at in polygon) for polygon in polygons]
        start += len(vertices)
    path.write_text("\n".join(lines))
    return path


def pieces_of(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces).split()
