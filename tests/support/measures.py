"""Measuring the engine's meshes, with other libraries than its own code."""

import igl
import numpy as np
import trimesh


def as_trimesh(mesh):
    return trimesh.Trimesh(mesh.vertices - mesh.vertices.mean(axis=0), mesh.faces, process=False)


def solid(mesh):
    result = as_trimesh(mesh)
    assert result.is_volume
    return result


def distances(points, mesh):
    return np.sqrt(igl.point_mesh_squared_distance(np.array(points, float), mesh.vertices, mesh.faces)[0])


def overlap(vertices, faces, is_inside):
    """The volume that a mesh shares with a true solid, over their joint volume."""
    places = np.random.default_rng(0).uniform(vertices.min(axis=0) - 0.1, vertices.max(axis=0) + 0.1, (40_000, 3))
    ours, true = igl.fast_winding_number(np.ascontiguousarray(vertices), faces, places) > 0.5, is_inside(places)
    return np.sum(ours & true) / np.sum(ours | true)
