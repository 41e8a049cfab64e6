"""The triangulation trick: a flow carries a sphere's vertices, and its triangles come along."""

from collections.abc import Sequence

import numpy as np
import torch

from ..errors import HyperFlowError
from ..geometry.refinement import refined_sphere
from ..geometry.shape import Mesh, Shape
from ..geometry.sphere import cube_sphere
from ..limits import DEFAULT_FACES, MAX_POINTS, check_faces, check_range
from . import VelocityField
from .devices import choose_device
from .network import BASE, SPHERE_RADIUS

CHUNK = 8192  # points at once: their activations stay in the processor's cache


def field_of(shape: Shape, device: torch.device | str = "cpu") -> VelocityField:
    weights, frames = (torch.tensor(array, device=device) for array in (shape.weights[None], shape.frames))
    return VelocityField(weights, frames, shape.field_width)


@torch.no_grad()
def carry(field: VelocityField, points: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Any number of points, times `scale`, carried along one shape's flow."""
    chunks = field.weights.new_tensor(points * scale).split(CHUNK)
    carried = torch.cat([field.flow(chunk)[0][0] for chunk in chunks]).cpu().numpy().astype(float)
    if not np.isfinite(carried).all():
        raise HyperFlowError("The model's flow overflows, so it gives no surface: train the model again.")
    return carried


def triangulate(
    shape: Shape, faces: int = DEFAULT_FACES, radius: float = SPHERE_RADIUS, quads: bool = False, device: str = "auto"
) -> Mesh:
    """The image of a sphere of `radius` under the shape's flow, with `faces` triangles or about as many quads."""
    directions, polygons = sphere_mesh_for([shape], faces, quads, radius, device)
    vertices = shape.placement.apply(carry(field_of(shape, choose_device(device)), directions, radius))
    return Mesh(vertices=vertices, faces=polygons, shape=shape, directions=directions)


def sphere_mesh_for(
    shapes: Sequence[Shape], faces: int, quads: bool, radius: float, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Directions and faces that suit all the shapes at once."""
    check_faces(faces)
    check_range("radius", radius, 1e-3, 10)
    if quads:
        return cube_sphere(faces)
    fields = [field_of(shape, choose_device(device)) for shape in shapes]
    return refined_sphere(lambda units: np.hstack([carry(field, units, radius) for field in fields]), faces // 2 + 2)


def sample_points(shape: Shape, count: int, seed: int = 0, device: str = "auto") -> np.ndarray:
    """The paper's point clouds: `count` samples of the Spherical Log-Normal, carried along the flow."""
    check_range("number of points", count, 1, MAX_POINTS)
    origins = BASE.sample(count, torch.Generator().manual_seed(seed)).numpy()
    return shape.placement.apply(carry(field_of(shape, choose_device(device)), origins))
