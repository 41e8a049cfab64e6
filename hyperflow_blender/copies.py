"""New objects that are copies of the user's own meshes, with all that those hold, in new places."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from ..runtime.errors import HyperFlowError
from .assets import Asset, Key, evaluated, shown_meshes
from .scene_reading import positions

Taken = tuple[Asset, np.ndarray, np.ndarray, Matrix]
"""Which of an asset's vertices are kept, where they go, and what they were turned by."""


@contextmanager
def templates_of(context: Any, assets: Sequence[Asset]) -> Iterator[dict[Key, Any]]:
    """A mesh for each member that is still as it was."""
    members, templates = {each.key: each for asset in assets for each in asset.members}, {}
    owners = {owner for owner, _ in members}
    try:
        with evaluated([each for each in bpy.data.objects if each.session_uid in owners], context):
            for key, instance in shown_meshes(context, owners):
                if key in members and zlib.crc32(positions(instance.object.data).tobytes()) == members[key].checksum:
                    templates[key] = _copy_of(instance.object)
        yield templates
    finally:
        bpy.data.batch_remove(list(templates.values()))


def _copy_of(shown: Any) -> Any:
    mesh = bpy.data.meshes.new_from_object(shown)
    for index, slot in enumerate(shown.material_slots[: len(mesh.materials)]):  # the object's own outrank the mesh's
        mesh.materials[index] = slot.material and slot.material.original
    for name in mesh.hyperflow.bl_rna.properties.keys()[1:]:  # they describe the original
        mesh.hyperflow.property_unset(name)
    return mesh


def put_together(context: Any, name: str, templates: dict[Key, Any], taken: Sequence[Taken], home: Any) -> Any:
    """A new object in the collection `home`."""
    for asset, *_ in taken:
        if any(member.key not in templates for member in asset.members):
            raise HyperFlowError(f"{asset.name} was changed meanwhile, so try again.")
    copies = []
    for asset, kept, vertices, turn in taken:
        start = 0
        for member in asset.members:
            if (own := (kept >= start) & (kept < start + member.count)).any():
                copies.append(templates[member.key].copy())
                _reshape(copies[-1], turn.to_4x4() @ member.matrix, kept[own] - start, vertices[own])
            start += member.count
    return _joined(context, name, copies, home)


def _reshape(mesh: Any, matrix: Matrix, kept: np.ndarray, vertices: np.ndarray) -> None:
    mesh.transform(matrix)  # for its custom normals
    if matrix.is_negative:
        mesh.flip_normals()
    places = positions(mesh)
    places[kept] = vertices
    mesh.vertices.foreach_set("co", places.ravel())
    mesh.vertices[0].co = places[0]  # only this clears its cached bounds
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
