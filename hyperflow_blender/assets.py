"""A collection's things. Each is an object with its children, such as a car with its wheels."""

import zlib
from dataclasses import dataclass
from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from ..runtime.bridge.protocol import Message
from ..runtime.errors import HyperFlowError
from .scene_building import forget_result
from .scene_reading import GEOMETRY_TYPES, ObjectData, positions, read_cloud, read_triangles


@dataclass(frozen=True)
class Member:
    """An object as it was when a job began."""

    identity: int
    matrix: Matrix
    """To the world's axes, about its asset's origin."""
    count: int
    checksum: int


@dataclass(frozen=True)
class Asset:
    name: str
    members: list[Member]
    """Those with faces, in the order of their vertices in `data`."""
    data: ObjectData


def collection_named(context: Any, name: str) -> Any:
    """The active one, if there is no name."""
    if (collection := bpy.data.collections.get(name) if name else context.collection) is None:
        raise HyperFlowError(f"There is no collection called {name}.")
    return collection


def read_assets(context: Any, collection: Any) -> list[Asset]:
    """Its visible things, after modifiers. If the whole collection is hidden, all of them."""
    objects = sorted(collection.all_objects, key=lambda each: each.name)
    shapes = [each for each in objects if each.type in GEOMETRY_TYPES]
    shown = set([each for each in shapes if each.visible_get()] or shapes)
    roots = [each for each in objects if each.parent not in set(objects)]
    while len(roots) == 1 and roots[0].type == "EMPTY" and len(roots[0].children) > 1:  # an importer's wrapper
        roots = list(roots[0].children)
    families = [(root, [each for each in (root, *root.children_recursive) if each in shown]) for root in roots]
    assets = [_read(context, root, family) for root, family in families if family]
    return [each for each in assets if len(each.data.arrays["points"])]


def _read(context: Any, root: Any, family: list[Any]) -> Asset:
    origin, members, points, faces = root.matrix_world.translation, [], list[np.ndarray](), []
    for obj in family:
        evaluated = obj.evaluated_get(context.evaluated_depsgraph_get())
        mesh = None if obj.type in ("POINTCLOUD", "CURVES") else evaluated.to_mesh()
        if mesh is not None and len(mesh.polygons):
            matrix, own = Matrix.Translation(-origin) @ obj.matrix_world, positions(mesh)
            triangles = read_triangles(mesh, "vertices")[:, :: -1 if matrix.is_negative else 1]
            faces.append(triangles + sum(map(len, points)))
            points.append(own @ np.array(matrix.to_3x3()).T + matrix.translation)
            members.append(Member(obj.session_uid, matrix, len(own), zlib.crc32(own.tobytes())))
        evaluated.to_mesh_clear()
    if not members:
        return Asset(root.name, [], read_cloud(context, family[0], origin))
    arrays = {"points": np.concatenate(points), "faces": np.concatenate(faces)}
    return Asset(root.name, members, ObjectData({"matrix": np.eye(4).tolist()}, arrays))


def put_together(context: Any, name: str, assets: list[Asset], result: Message, home: Any) -> Any:
    """A new object in the collection `home`, of copies of the pieces that the worker chose and moved."""
    objects, copies = {each.session_uid: each for each in bpy.data.objects}, list[Any]()
    for index, (source, turn) in enumerate(result.values["excerpts"]):
        kept, vertices, start = result.arrays[f"{index}.kept"], result.arrays[f"{index}.vertices"], 0
        for member in assets[source].members:
            own = (kept >= start) & (kept < start + member.count)
            if own.any():
                mesh = _copy_of(context, objects.get(member.identity), member)
                if mesh is None:
                    bpy.data.batch_remove(copies)
                    raise HyperFlowError(f"{assets[source].name} was changed meanwhile, so generate again.")
                _reshape(mesh, Matrix(turn).to_4x4() @ member.matrix, kept[own] - start, vertices[own])
                copies.append(mesh)
            start += member.count
    return _joined(context, name, copies, home)


def _copy_of(context: Any, obj: Any, member: Member) -> Any:
    if obj is None:
        return None
    depsgraph = context.evaluated_depsgraph_get()
    mesh = bpy.data.meshes.new_from_object(
        obj.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )
    if zlib.crc32(positions(mesh).tobytes()) != member.checksum:
        bpy.data.meshes.remove(mesh)
        return None
    forget_result(mesh)
    return mesh


def _reshape(mesh: Any, matrix: Matrix, kept: np.ndarray, vertices: np.ndarray) -> None:
    mesh.transform(matrix)  # for its custom normals
    if matrix.is_negative:
        mesh.flip_normals()
    places = positions(mesh)
    places[kept] = vertices
    mesh.attributes["position"].data.foreach_set("vector", places.ravel())
    if len(kept) < len(places):
        editable = bmesh.new()
        editable.from_mesh(mesh)
        editable.verts.ensure_lookup_table()
        bmesh.ops.delete(editable, geom=[editable.verts[at] for at in np.setdiff1d(range(len(places)), kept).tolist()])
        editable.to_mesh(mesh)
        editable.free()
    mesh.update()


def _joined(context: Any, name: str, meshes: list[Any], home: Any) -> Any:
    objects = [bpy.data.objects.new(name, mesh) for mesh in meshes]
    for obj in objects:
        home.objects.link(obj)
    first, *others = meshes
    first.name = name
    for mesh in others:  # or each would have a map that is blank on the rest
        if first.uv_layers and mesh.uv_layers and first.uv_layers.active.name not in mesh.uv_layers:
            mesh.uv_layers.active.name = first.uv_layers.active.name
    if others:
        with context.temp_override(active_object=objects[0], selected_editable_objects=objects):
            bpy.ops.object.join()
        bpy.data.batch_remove(others)
    return objects[0]
