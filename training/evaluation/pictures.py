"""Pictures of shapes and of a run's curves, with no display or graphics driver."""

import base64
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh
from matplotlib.figure import Figure
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from hyperflow.files.atomic import replacing
from hyperflow.geometry.meshes.triangles import as_triangles
from hyperflow.geometry.points.frames import bounding_ball
from hyperflow.results.shape import Mesh

from .validation import ERROR

VIEW = Rotation.from_euler("zx", [-35, -68], degrees=True).as_matrix()
LIGHT = np.array([-0.35, 0.5, 0.79])
THUMBNAIL_SIZE = 128
LONGEST_EDGE = 0.05
SURFACE_COLOUR = np.array([176, 200, 230])


def draw(points: np.ndarray, faces: np.ndarray | None = None, size: int = 220) -> Image.Image:
    """A Z-up mesh, or a cloud if there are no faces, filling a square."""
    centre, radius = bounding_ball(points)
    seen = (points - centre) / radius @ VIEW.T
    if faces is not None:  # faces are painted from the back, which goes wrong with long ones
        seen, faces = trimesh.remesh.subdivide_to_size(seen, as_triangles(faces), LONGEST_EDGE)
    pixels = (seen[:, :2] * [0.97, -0.97] + 1) * size  # at twice the size, to smooth the edges
    image = Image.new("RGB", (2 * size, 2 * size), "white")
    pen = ImageDraw.Draw(image)
    if faces is None:
        dot = np.clip(2.4 * (size / 220) * (500 / len(points)) ** 0.3, 0.5, 4)
        for index in np.argsort(seen[:, 2]):
            pen.circle(tuple(pixels[index]), dot, fill=(int(80 - 70 * seen[index, 2]),) * 3)
    else:
        normals = trimesh.Trimesh(seen, faces, process=False).face_normals
        normals = normals * np.sign(normals[:, 2:])  # an open mesh shows its back too
        order = np.argsort(seen[faces, 2].mean(axis=1))
        shades = (0.3 + 0.7 * (normals[order] @ LIGHT).clip(0))[:, None] * SURFACE_COLOUR
        for corners, shade in zip(pixels[faces[order]].reshape(-1, 6).tolist(), shades.astype(int), strict=True):
            pen.polygon(corners, fill=tuple(shade))
    return image.reduce(2)


def thumbnail(mesh: Mesh) -> str:
    """As a model's card keeps it."""
    grey = np.array(draw(mesh.vertices, mesh.faces, THUMBNAIL_SIZE).convert("L"))
    return base64.b64encode(np.where(grey > SURFACE_COLOUR.max(), 0, grey).astype(np.uint8).tobytes()).decode()


def save_sheet(images: Sequence[Image.Image], columns: int, path: Path) -> None:
    size = images[0].width
    sheet = Image.new("RGB", (columns * size, -(-len(images) // columns) * size), "white")
    for index, image in enumerate(images):
        sheet.paste(image, (index % columns * size, index // columns * size))
    with replacing(path) as scratch:
        sheet.save(scratch, Image.registered_extensions()[path.suffix.lower()])


def save_curves(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2), ("training loss", ERROR), strict=True):
        axes.plot([row["minutes"] for row in history], [row[name] for row in history], marker=".")
        axes.set(xlabel="minutes", title=name)
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png")
