"""Materials that show a result's colours, and the dots that show a cloud's."""

import colorsys
import zlib
from typing import Any

import bpy
import numpy as np

COLOUR_ATTRIBUTE = "Col"
COLOUR_MATERIAL = "HyperFlow Colours"
BAKED_PROPERTY = "hyperflow_baked"
DOTS = "HyperFlow Dots"


def colour_material() -> Any:
    if COLOUR_MATERIAL not in bpy.data.materials:
        material = _new_material(COLOUR_MATERIAL)
        _feed(material, "ShaderNodeVertexColor", "Base Color").layer_name = COLOUR_ATTRIBUTE
    return bpy.data.materials[COLOUR_MATERIAL]


def morph_material(name: str, stages: int) -> Any:
    """It goes from each colour attribute to the next as the object's `morph` slider does."""
    material = _new_material(name)
    into, socket = _shader(material), "Base Color"
    for stage in range(stages, 0, -1):
        into = _feed(material, "ShaderNodeMixRGB", socket, into)
        _feed(material, "ShaderNodeVertexColor", "Color2", into).layer_name = f"{COLOUR_ATTRIBUTE} {stage + 1}"
        share, socket = _feed(material, "ShaderNodeMapRange", 0, into), "Color1"
        share.inputs["From Min"].default_value, share.inputs["From Max"].default_value = (
            (stage - 1) / stages,
            stage / stages,
        )
        slider = _feed(material, "ShaderNodeAttribute", 0, share)
        slider.attribute_type, slider.attribute_name = "OBJECT", "morph"
    _feed(material, "ShaderNodeVertexColor", socket, into).layer_name = COLOUR_ATTRIBUTE
    return material


def part_material(name: str) -> Any:
    """One for each name, so that changing it changes that part of every shape. Each starts in a tint of its own."""
    if (name := name.encode()[:63].decode(errors="ignore")) not in bpy.data.materials:  # Blender would cut it there
        material, tint = _new_material(name), (*colorsys.hsv_to_rgb(zlib.crc32(name.encode()) / 2**32, 0.45, 0.7), 1)
        material.diffuse_color = _shader(material).inputs["Base Color"].default_value = tint
    return bpy.data.materials[name]


def is_ours(material: Any) -> bool:
    return material is None or material.name == COLOUR_MATERIAL or BAKED_PROPERTY in material


def texture_material(
    name: str, colours: np.ndarray | None, normals: np.ndarray | None = None, heights: np.ndarray | None = None
) -> Any:
    """From (size, size, 4) pixels and (size, size) heights, which are packed into the .blend file."""
    material = _new_material(name)
    material[BAKED_PROPERTY] = True
    if heights is not None:  # it is left for the user to plug in, since with the normal map it would count twice
        lifting, pixels = material.node_tree.nodes.new("ShaderNodeDisplacement"), np.ones((*heights.shape, 4), "f4")
        lifting.location, lifting.inputs["Midlevel"].default_value, lifting.inputs["Scale"].default_value = (
            (0, -400),
            0,
            1,
        )
        pixels[..., :3] = heights[..., None]
        _feed(material, "ShaderNodeTexImage", "Height", lifting).image = _image(
            f"{name} Displacement", pixels, True, True
        )
    if normals is not None:
        bumps = _feed(material, "ShaderNodeNormalMap", "Normal")
        _feed(material, "ShaderNodeTexImage", "Color", bumps).image = _image(f"{name} Normals", normals, True)
    if colours is not None:
        _feed(material, "ShaderNodeTexImage", "Base Color").image = _image(f"{name} Colours", colours, False)
    return material


def show_as_dots(cloud: Any, radius: float) -> None:
    """Loose vertices are drawn black and never rendered. Points are drawn in their colours."""
    tree = bpy.data.node_groups.new(DOTS, "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = ("NodeGroupInput", "GeometryNodeMeshToPoints", "GeometryNodeSetMaterial", "NodeGroupOutput")
    nodes = [tree.nodes.new(kind) for kind in kinds]
    nodes[1].inputs["Radius"].default_value = radius
    nodes[2].inputs["Material"].default_value = colour_material() if cloud.data.color_attributes else None
    for index, node in enumerate(nodes[1:]):
        node.location.x = 200 * (index + 1)
        tree.links.new(nodes[index].outputs[0], node.inputs[0])
    modifier = cloud.modifiers.new(DOTS, "NODES")
    modifier.node_group = tree


def _image(name: str, pixels: np.ndarray, is_data: bool, floats: bool = False) -> Any:
    image = bpy.data.images.new(name, len(pixels), len(pixels), is_data=is_data, float_buffer=floats)
    image.pixels.foreach_set(pixels.ravel())
    image.pack()
    return image


def _new_material(name: str) -> Any:
    material = bpy.data.materials.new(name)
    if material.node_tree is None:  # before Blender 5
        material.use_nodes = True
    return material


def _shader(material: Any) -> Any:
    return next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")


def _feed(material: Any, kind: str, socket: str | int, into: Any = None) -> Any:
    """A new node, joined to a socket of the shader or of `into`."""
    tree = material.node_tree
    into = into or _shader(material)
    source = tree.nodes.new(kind)
    source.location = (
        into.location.x - 320,
        into.location.y - 320 * (socket in ("Normal", "Color2")) + 320 * (socket == 0),
    )
    tree.links.new(source.outputs[0], into.inputs[socket])
    tree.nodes.active = source
    return source
