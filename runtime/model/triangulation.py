"""The triangulation trick: a flow carries a sphere's vertices, and its triangles come along."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import torch

from ..errors import HyperFlowError
from ..geometry.compiled.loops import each_in_parallel
from ..geometry.meshes.parametrisation import SphereMap
from ..geometry.meshes.refinement import refined_sphere
from ..geometry.meshes.sphere import cube_sphere
from ..geometry.meshes.triangles import sample_by_area
from ..geometry.vectors import length, unit
from ..limits import DEFAULT_FACES, DETAILED_FACES, MAX_POINTS, check_faces, check_range
from ..results.shape import Detail, Mesh, Shape
from . import Flows, PartsField, VelocityField
from .assembly import OVERFLOW, Assembly
from .detail import detail_at, detail_with
from .devices import choose_device
from .hypernetwork import flows_from
from .network import BASE, SPHERE_RADIUS
from .tessellation import Tessellation, joined_parts

CHUNK = 8192  # points at once: their activations stay in the processor's cache


def flows_of(shape: Shape, device: torch.device | str = "cpu") -> Flows:
    weights, frames = (torch.tensor(array, device=device) for array in (shape.weights[None], shape.frames))
    return flows_from(weights, frames, shape.field_width, shape.parts)


def field_of(shape: Shape, device: torch.device | str = "cpu") -> VelocityField:
    """Of a shape without parts."""
    return cast(VelocityField, flows_of(shape, device))


def assembly_of(shape: Shape) -> Assembly:
    """Of a shape with parts. Their fields are so small that a graphics card would only slow them."""
    return Assembly(cast(PartsField, flows_of(shape)))


def carry(field: VelocityField, points: np.ndarray, scale: float = 1.0, backwards: bool = False) -> np.ndarray:
    """Any number of points, times `scale`, carried along one shape's flow."""
    chunks = field.weights.new_tensor(points * scale).split(CHUNK)
    step = torch.no_grad()(lambda chunk: (field.inverse if backwards else field.flow)(chunk)[0][0])
    steps = each_in_parallel(step, chunks) if field.weights.is_cpu and len(chunks) > 1 else list(map(step, chunks))
    carried = torch.cat(steps).cpu().numpy().astype(float)
    if not np.isfinite(carried).all():
        raise HyperFlowError(OVERFLOW)
    return carried


def triangulate(
    shape: Shape, faces: int = DEFAULT_FACES, radius: float = SPHERE_RADIUS, quads: bool = False, device: str = "auto"
) -> Mesh:
    """The image of a sphere of `radius` under the shape's flow, with `faces` triangles or about as many quads.

    Parts get about that many faces. As triangles they are joined into one surface, and as quads each stays whole.
    """
    check_faces(faces)
    check_range("radius", radius, 1e-3, 10)
    if shape.parts:
        return mesh_of_parts(shape, assembly_of(shape), faces, quads, radius)
    if shape.detail:
        made = detail_with(shape.detail, faces, quads)
        points = _at_radii(shape, made, radius, device)
        vertices = shape.placement.apply(points)
        return Mesh(vertices=vertices, faces=made.faces, shape=shape, directions=made.directions, colours=made.colours)
    directions, polygons = sphere_mesh_for([shape], faces, quads, radius, device)
    vertices = shape.placement.apply(carry(field_of(shape, choose_device(device)), directions, radius))
    return Mesh(vertices=vertices, faces=polygons, shape=shape, directions=directions)


def faces_for(shapes: Sequence[Shape], wanted: int | None) -> int:
    """If the caller names no count, enough for their detail."""
    return wanted or min(
        max(len(each.detail.faces) if each.detail else DEFAULT_FACES for each in shapes), DETAILED_FACES
    )


def _at_radii(shape: Shape, detail: Detail, radii: np.ndarray | float, device: str) -> np.ndarray:
    """Where points of the detail would lie if they had started from other spheres."""
    if np.all(radii == SPHERE_RADIUS):
        return detail.points
    field = field_of(shape, choose_device(device))
    return detail.points + carry(field, detail.directions * radii) - carry(field, detail.directions, SPHERE_RADIUS)


def mesh_of_parts(shape: Shape, assembly: Assembly, faces: int, quads: bool, radius: float = SPHERE_RADIUS) -> Mesh:
    if quads:
        tessellation = Tessellation([assembly], faces, quads)
        made = tessellation.overlapping(tessellation.pieces(assembly, radius / SPHERE_RADIUS))
    else:
        made = joined_parts(assembly, faces, radius / SPHERE_RADIUS)
    return replace(made, vertices=shape.placement.apply(made.vertices), shape=shape)


def sphere_mesh_for(
    shapes: Sequence[Shape], faces: int, quads: bool, radius: float, device: str
) -> tuple[np.ndarray, np.ndarray]:
    """Directions and faces that suit all the shapes at once."""
    if quads:
        return cube_sphere(faces)
    if len(shapes) == 1 and (detail := shapes[0].detail):
        made = detail_with(detail, faces, quads)
        return made.directions, made.faces
    maps = [
        partial(SphereMap(each.detail.directions, each.detail.faces).at, values=each.detail.points)
        if each.detail
        else partial(carry, field_of(each, choose_device(device)), scale=radius)
        for each in shapes
    ]
    return refined_sphere(lambda units: np.hstack([each(units) for each in maps]), faces // 2 + 2)


def sample_points(shape: Shape, count: int, seed: int = 0, device: str = "auto") -> np.ndarray:
    """The paper's point clouds: `count` samples of the Spherical Log-Normal, carried along the flow.

    A shape of parts has no such density, and gives points on its surface.
    """
    check_range("number of points", count, 1, MAX_POINTS)
    if shape.parts:
        made, random = triangulate(shape), np.random.default_rng(seed)
        return random.permutation(sample_by_area(made.vertices, made.faces, count, random)[0])
    origins = BASE.sample(count, torch.Generator().manual_seed(seed)).numpy()
    if shape.detail:
        detail = detail_at(shape.detail, unit(origins), shape.detail.faces[:0])
        return shape.placement.apply(_at_radii(shape, detail, length(origins)[:, None], device))
    return shape.placement.apply(carry(field_of(shape, choose_device(device)), origins))
