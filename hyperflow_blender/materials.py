"""Materials that show a result's colours."""

from typing import Any

import bpy

COLOUR_ATTRIBUTE = "Col"
COLOUR_MATERIAL = "HyperFlow Colours"
BAKED_PROPERTY = "hyperflow_baked"


def colour_material() -> Any:
    if COLOUR_MATERIAL not in bpy.data.materials:
        _material_from(COLOUR_MATERIAL, "ShaderNodeVertexColor")[1].layer_name = COLOUR_ATTRIBUTE
    return bpy.data.materials[COLOUR_MATERIAL]


def texture_material(image: Any) -> Any:
    material, node = _material_from(image.name, "ShaderNodeTexImage")
    node.image, material[BAKED_PROPERTY] = image, True
    return material


def _material_from(name: str, node_type: str) -> tuple[Any, Any]:
    material = bpy.data.materials.new(name)
    if material.node_tree is None:  # before Blender 5
        material.use_nodes = True
    tree = material.node_tree
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    source = tree.nodes.new(node_type)
    source.location = (shader.location.x - 320, shader.location.y)
    tree.links.new(source.outputs["Color"], shader.inputs["Base Color"])
    tree.nodes.active = source
    return material, source
