"""Putting a quad cage's detail into a Multiresolution modifier."""

from typing import Any

import bpy
import numpy as np

from .scene_reading import positions


def add_multiresolution(context: Any, obj: Any, levels: int, lattice: np.ndarray, sculpt: np.ndarray) -> None:
    """`lattice` has the cage's vertices on the finest cube's grid, and `sculpt` that grid's places, in its own order.

    Blender numbers divided vertices in its own way, so a copy that is laid out as the cube is divided to learn that.
    """
    cube = bpy.data.objects.new("HyperFlow Cube", obj.data.copy())
    obj.users_collection[0].objects.link(cube)
    cube.data.attributes["position"].data.foreach_set("vector", lattice.ravel())
    dividing = cube.modifiers.new("Divide", "SUBSURF")
    dividing.subdivision_type, dividing.levels = "SIMPLE", levels
    cage, cube.data = cube.data, bpy.data.meshes.new_from_object(cube.evaluated_get(context.evaluated_depsgraph_get()))
    cube.modifiers.clear()
    keys = np.rint(positions(cube.data)).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    cube.data.attributes["position"].data.foreach_set("vector", sculpt[np.argsort(np.argsort(keys))].ravel())
    cube.data.update()
    modifier = obj.modifiers.new("Multires", "MULTIRES")
    with context.temp_override(object=obj, active_object=obj, selected_editable_objects=[obj, cube]):
        for _ in range(levels):
            bpy.ops.object.multires_subdivide(modifier=modifier.name, mode="CATMULL_CLARK")
        context.view_layer.update()
        bpy.ops.object.multires_reshape(modifier=modifier.name)
    bpy.data.batch_remove([cube, cube.data, cage])
