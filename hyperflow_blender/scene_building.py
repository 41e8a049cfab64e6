"""From the worker's results to objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..runtime.bridge.protocol import Message
from .materials import COLOUR_ATTRIBUTE, colour_material, morph_material, texture_material
from .multiresolution import add_multiresolution
from .scene_reading import CLASS_ATTRIBUTE, VECTORS, checksum, signature

DISTANCE_ATTRIBUTE = "distance_to_cloud"
OFFSET_PROPERTY = "hyperflow_offset"


@dataclass(frozen=True)
class Source:
    """An object as it was when a job began. Undo and deletion make references to objects unsafe to keep."""

    identity: int
    name: str
    location: Any

    @classmethod
    def of(cls, obj: Any) -> "Source":
        return cls(obj.session_uid, obj.name, obj.matrix_world.translation.copy())

    def find(self, context: Any) -> Any:
        return next((each for each in context.view_layer.objects if each and each.session_uid == self.identity), None)


def add_object(
    context: Any, name: str, result: Message, location: Any, beside: Any = None, materials: Sequence[Any] = ()
) -> Any:
    """A new mesh or cloud, in the collection of `beside` or else the active one.

    Its parts take `materials`, or those of `beside` if that has materials for the same parts.
    """
    data, parts = bpy.data.meshes.new(name), "\n".join(result.values.get("parts", ()))
    if parts and beside is not None and beside.type == "MESH" and beside.data.hyperflow.parts == parts:
        materials = beside.data.materials
    for material in materials:
        data.materials.append(material)
        data.hyperflow.parts = parts
    fill_mesh(data, result.arrays)
    data.hyperflow.pieces, data.hyperflow.volume = result.values.get("pieces", 0), result.values.get("volume", 0.0)
    obj = bpy.data.objects.new(name, data)
    obj.location = location
    home_beside(context, beside).objects.link(obj)
    if beside is not None and OFFSET_PROPERTY in beside:
        obj[OFFSET_PROPERTY] = list(beside[OFFSET_PROPERTY])
    arrays = result.arrays
    if "normal_map" in arrays:
        data.materials.append(
            texture_material(name, arrays.get("texture"), arrays["normal_map"], arrays.get("displacement"))
        )
    elif "stops" in arrays:
        for index, colours in enumerate(arrays["stops"], 2):
            data.attributes.new(f"{COLOUR_ATTRIBUTE} {index}", "FLOAT_COLOR", "POINT").data.foreach_set(
                "color", colours.ravel()
            )
        data.materials.append(morph_material(name, len(arrays["stops"])))
    elif "colours" in arrays and "faces" in arrays:
        data.materials.append(colour_material())
    if "sculpt" in arrays:
        add_multiresolution(context, obj, result.values["levels"], arrays["lattice"], arrays["sculpt"])
    if "stored" in arrays:  # textures and sculpts count as work on the mesh, which another resolution would lose
        data.hyperflow.checksum, data.hyperflow.signature = (
            checksum(data),
            "" if {"normal_map", "sculpt"} & arrays.keys() else signature(obj),
        )
        data.hyperflow.sphere, data.hyperflow.stored = result.values["sphere"], str(arrays["stored"].data, "ascii")
    return obj


def home_beside(context: Any, obj: Any) -> Any:
    shared, homes = set(obj.users_collection if obj else ()), homes_in(context)
    return next((each for each in homes if each in shared), homes[0])


def homes_in(context: Any) -> list[Any]:
    """The collections that can take a new object, with the active one first."""
    return [each for each in (context.collection, *_in_view(context.view_layer.layer_collection)) if not each.library]


def _in_view(layer: Any) -> list[Any]:
    return [
        *([] if layer.exclude else [layer.collection]),
        *(each for child in layer.children for each in _in_view(child)),
    ]


def fill_mesh(data: Any, arrays: dict[str, np.ndarray]) -> None:
    data.vertices.add(len(arrays["vertices"]))
    data.attributes["position"].data.foreach_set("vector", arrays["vertices"].ravel())
    if "faces" in arrays:
        faces = arrays["faces"]
        data.loops.add(faces.size)
        data.attributes[".corner_vert"].data.foreach_set("value", faces.ravel())
        data.polygons.add(len(faces))
        data.polygons.foreach_set("loop_start", np.arange(0, faces.size, faces.shape[1], dtype=np.int32))
        data.edges.add(len(arrays["edges"]))
        data.attributes[".edge_verts"].data.foreach_set("value", arrays["edges"].ravel())
        data.attributes[".corner_edge"].data.foreach_set("value", arrays["corner_edges"])
        if "uvs" in arrays:
            data.uv_layers.new(name="UVMap").uv.foreach_set("vector", arrays["uvs"].ravel())
        if "parts" in arrays and data.hyperflow.parts:
            data.attributes.new("material_index", "INT", "FACE").data.foreach_set("value", arrays["parts"])
        data.shade_smooth()
        if arrays["sharp"].any():
            data.attributes.new("sharp_edge", "BOOLEAN", "EDGE").data.foreach_set("value", arrays["sharp"])
        data.hyperflow.faces, data.hyperflow.quads = len(faces), faces.shape[1] == 4
    if "colours" in arrays and "texture" not in arrays:  # glTF would multiply the two
        data.attributes.new(COLOUR_ATTRIBUTE, "FLOAT_COLOR", "POINT").data.foreach_set(
            "color", arrays["colours"].ravel()
        )
        data.attributes.active_color_name = data.attributes.default_color_name = COLOUR_ATTRIBUTE
    for name, attribute in VECTORS.items():
        if name in arrays:
            data.attributes.new(attribute, "FLOAT_VECTOR", "POINT").data.foreach_set("vector", arrays[name].ravel())
    if "classes" in arrays:
        data.attributes.new(CLASS_ATTRIBUTE, "INT", "POINT").data.foreach_set("value", arrays["classes"])
    if "intensities" in arrays:
        data.attributes.new("intensity", "FLOAT", "POINT").data.foreach_set("value", arrays["intensities"])
    if "distances" in arrays:
        data.attributes.new(DISTANCE_ATTRIBUTE, "FLOAT", "POINT").data.foreach_set("value", arrays["distances"])
    data.update()


def add_shape_keys(obj: Any, keys: np.ndarray, slider: str, start: float) -> None:
    """Absolute shape keys that one custom property plays through. This works without the add-on."""
    for index, vertices in enumerate(keys):
        block = obj.shape_key_add(name=f"{slider.title()} {index / (len(keys) - 1):.0%}", from_mix=False)
        block.data.foreach_set("co", vertices.ravel())
        block.interpolation = "KEY_LINEAR"
    obj.data.shape_keys.use_relative = False
    obj[slider] = start
    obj.id_properties_ui(slider).update(
        min=0.0, max=1.0, subtype="FACTOR", description="From the first shape to the last"
    )
    driver = obj.data.shape_keys.driver_add("eval_time").driver
    variable = driver.variables.new()
    variable.name = slider
    variable.targets[0].id, variable.targets[0].data_path = obj, f'["{slider}"]'
    driver.expression = f"{slider} * {block.frame:g}"  # simple enough to run with Python scripts switched off
