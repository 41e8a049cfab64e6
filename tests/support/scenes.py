"""Making and measuring Blender objects."""

import bmesh
import bpy
import numpy as np


def add_cloud(points, name="Cloud", faces=()):
    data = bpy.data.meshes.new(name)
    data.from_pydata(np.asarray(points).tolist(), [], faces)
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    select(obj)
    return obj


def add_coloured_cloud(points, colours, kind="FLOAT_COLOR"):
    cloud = add_cloud(points)
    cloud.data.attributes.new("Col", kind, "POINT").data.foreach_set("color", np.insert(colours, 3, 1, axis=1).ravel())
    return cloud


def select(*objects):
    bpy.context.view_layer.update()
    for each in bpy.context.view_layer.objects:
        each.select_set(each in objects)
    bpy.context.view_layer.objects.active = objects[0] if objects else None


def world_vertices(obj):
    shown = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array([shown.matrix_world @ vertex.co for vertex in shown.data.vertices])


def is_closed_and_outwards(obj):
    mesh = bmesh.new()
    mesh.from_mesh(obj.data)
    mesh.transform(obj.matrix_world)
    return all(edge.is_contiguous for edge in mesh.edges) and mesh.calc_volume(signed=True) > 0


def census():
    return [sorted(block.keys()) for block in (bpy.data.objects, bpy.data.meshes, bpy.data.materials, bpy.data.images)]


def generate(count=1, seed=0, **options):
    bpy.ops.hyperflow.generate(count=count, seed=seed, resolution=1500, **({"model": "chair"} | options))
    return sorted(bpy.context.selected_objects, key=lambda each: each.name)
