"""A collection's things. Each is an object with its children, such as a car with its wheels."""

import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ..runtime.errors import HyperFlowError
from .scene_reading import GEOMETRY_TYPES, ObjectData, positions, read_cloud, read_triangles

Key = tuple[int, int]
"""An object's `session_uid`, and which of the meshes that it shows."""


@dataclass(frozen=True)
class Member:
    """A mesh as it was when a job began."""

    key: Key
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


def assets_in(context: Any, collection: Any) -> list[Asset]:
    """Its visible things. If the whole collection is hidden, all of them."""
    objects = set(collection.all_objects)
    shown = {each for each in objects if each.visible_get()} or objects
    roots = sorted((each for each in objects if each.parent not in objects), key=lambda each: each.name)
    return read_assets(context, {root: [each for each in _family(root) if each in shown] for root in roots})


def _family(root: Any) -> list[Any]:
    return [root, *root.children_recursive]


def read_assets(context: Any, families: dict[Any, list[Any]]) -> list[Asset]:
    """After modifiers and Geometry Nodes, each about its root."""
    roots = {each.session_uid: root for root, family in families.items() for each in family}
    read = {root: list[tuple[Member, np.ndarray, np.ndarray]]() for root in families}
    with evaluated([each for family in families.values() for each in family], context):
        for key, instance in shown_meshes(context, set(roots)):
            root, own = roots[key[0]], positions(instance.object.data)
            matrix = Matrix.Translation(-root.matrix_world.translation) @ instance.matrix_world
            triangles = read_triangles(instance.object.data, "vertices")[:, :: -1 if matrix.is_negative else 1]
            points = own @ np.array(matrix.to_3x3()).T + matrix.translation
            read[root].append((Member(key, matrix, len(own), zlib.crc32(own.tobytes())), points, triangles))
        assets = [_asset(context, root, families[root], meshes) for root, meshes in read.items()]
    return [each for each in assets if each and len(each.data.arrays["points"])]


def _asset(
    context: Any, root: Any, family: list[Any], meshes: list[tuple[Member, np.ndarray, np.ndarray]]
) -> Asset | None:
    if not meshes:
        cloud = next((each for each in family if each.type in GEOMETRY_TYPES), None)
        return cloud and Asset(root.name, [], read_cloud(context, cloud, root.matrix_world.translation))
    members, points, faces = zip(*meshes, strict=True)
    starts = np.cumsum([0, *map(len, points[:-1])])
    arrays = {"points": np.concatenate(points), "faces": np.concatenate(list(map(np.add, faces, starts)))}
    return Asset(root.name, list(members), ObjectData({"matrix": np.eye(4).tolist()}, arrays))


def shown_meshes(context: Any, owners: set[int]) -> Iterator[tuple[Key, Any]]:
    """The instances with faces that these objects show. Each is valid only until the next."""
    counts = Counter[int]()
    for instance in context.evaluated_depsgraph_get().object_instances:
        owner = (instance.parent if instance.is_instance else instance.object).original.session_uid
        if owner in owners and instance.show_self and instance.object.type == "MESH" and instance.object.data.polygons:
            counts[owner] += 1
            yield (owner, counts[owner]), instance


@contextmanager
def evaluated(objects: list[Any], context: Any) -> Iterator[None]:
    """Blender works out neither the place nor the modifiers of what is in a hidden collection."""
    hidden = [each for each in objects if not each.visible_get()]
    if not hidden:
        yield
        return
    context.scene.collection.children.link(stage := bpy.data.collections.new("HyperFlow"))
    try:
        for each in hidden:
            stage.objects.link(each)
        yield
    finally:
        bpy.data.collections.remove(stage)
