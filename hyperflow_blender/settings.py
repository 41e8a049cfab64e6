"""The options of each operator. An operator and its group of settings in the panel share one definition."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty, StringProperty

from ..runtime import limits
from ..runtime.files.classes import CLASSES as LIDAR_CLASSES
from . import models


def _faces(default: int, least: int = limits.MIN_FACES, note: str = "") -> Any:
    description = f"How many faces the mesh has. More are smoother and slower{note}"
    return IntProperty(
        name="Resolution", description=description, default=default, min=least, max=limits.MAX_FACES, soft_max=200_000
    )


def _quads() -> Any:
    return BoolProperty(
        name="Quads", description="Make the mesh of quads. Only for generated shapes and the Sphere topology"
    )


def _count(default: int) -> Any:
    description = "How many shapes to make"
    return IntProperty(name="Count", description=description, default=default, min=1, max=limits.MAX_COUNT, soft_max=36)


def _seed() -> Any:
    return IntProperty(name="Seed", description="Another number gives other shapes, the same number the same", min=0)


def model_name(default: str) -> Any:
    return StringProperty(name="Model", description="A model's name or file, or auto", default=default)


def _texture_size(default: int) -> Any:
    description, most = "The texture's width and height", limits.MAX_TEXTURE_SIZE
    return IntProperty(name="Texture Size", description=description, default=default, min=16, max=most, subtype="PIXEL")


class CloudOptions:
    """What meshing a cloud and making an asset of it share."""

    quality: EnumProperty(
        name="Quality",
        description="How finely the points are followed",
        items=[
            ("preview", "Preview", "A quick, rough shape"),
            ("standard", "Standard", "A good mesh in a few seconds"),
            ("high", "High", "Twice as fine, at a few times the wait"),
        ],
        default="standard",
    )
    surface: EnumProperty(
        name="Surface",
        description="Whether the mesh is closed",
        items=[
            ("auto", "Automatic", "A solid for an object, and open for a place"),
            ("solid", "Solid", "Closed, with its gaps filled"),
            ("open", "Open", "Single sheets that end where the points end"),
        ],
    )
    smoothing: FloatProperty(
        name="Smoothing",
        description="0 keeps all the detail and its noise. More gives a calmer surface",
        default=1.0,
        min=0.0,
        max=limits.MAX_SMOOTHING,
        soft_max=4.0,
    )
    remove_ground: BoolProperty(
        name="Remove Ground", description="Drop the floor or table that things stand on, and close them flat against it"
    )
    subject: EnumProperty(
        name="Keep",
        description="Which of the scanned things is meshed",
        items=[
            ("all", "Everything", "All that was scanned"),
            ("centre", "The Subject", "Only the thing that the capture is centred on, as a solid"),
            ("cursor", "At the Cursor", "Only the thing nearest to the 3D cursor, as a solid"),
        ],
    )
    classes: EnumProperty(
        name="Classes",
        description="Keep only the lidar points of the ticked classes. The ground is found even if it has none",
        items=[(name, name.title(), f"LAS class {', '.join(map(str, each))}") for name, each in LIDAR_CLASSES.items()],
        options={"ENUM_FLAG"},
    )
    detail: FloatProperty(
        name="Detail",
        description="The smallest feature to keep. 0 suits it to the quality",
        min=0.0,
        subtype="DISTANCE",
        precision=4,
    )
    fill: FloatProperty(
        name="Fill Holes",
        description="Patch a place's holes up to this width. 0 patches small ones, and all in bare ground",
        min=0.0,
        subtype="DISTANCE",
    )
    merge: BoolProperty(name="Merge", description="Make one mesh of all the selected scans, which must be aligned")
    upright: BoolProperty(name="Stand Upright", description="Stand the result on its base, with its origin under it")
    size: FloatProperty(
        name="Size", description="The real length of its longest side. 0 keeps the scan's", min=0.0, subtype="DISTANCE"
    )
    box: StringProperty(name="Inside", description="Use only the points inside this object's box")
    selected_only: BoolProperty(
        name="Selected Only",
        description="Use only the vertices that were selected in Edit Mode. In Edit Mode that is always so",
        options={"SKIP_SAVE"},
    )


class AssetOptions:
    faces: _faces(limits.ASSET_FACES)
    texture_size: _texture_size(limits.ASSET_TEXTURE)
    cage: BoolProperty(
        name="Quad Cage",
        description="One grid of quads with few UV seams, and a displacement map. Holes through it are spanned",
    )


class AlignOptions:
    find_scale: BoolProperty(name="Find Scale", description="Also scale each scan to fit, as photogrammetry needs")


class MeshOptions:
    split: BoolProperty(name="Split", description="Give each separate thing an object of its own")
    topology: EnumProperty(
        name="Topology",
        description="Whether the mesh may have holes and separate parts",
        items=[
            ("auto", "Follow the Object", "Holes and separate parts, where the points show them"),
            (
                "sphere",
                "Sphere",
                "One piece with all the detail, and a web in each hole. All such meshes share one UV layout",
            ),
        ],
    )
    method: EnumProperty(
        name="Method",
        description="How the surface is made",
        items=[  # .blend files hold the numbers
            ("auto", "Automatic", "Chosen from the points. The result says which, and why", 0),
            ("sheets", "Sheets", "Open sheets that end where the points end, for places", 1),
            ("site", "Site", "A town from the air: its ground, and walls under its roofs", 5),
            ("terrain", "Terrain", "One sheet of land with no overhangs", 6),
            ("block", "Block", "Land with straight sides and a flat bottom, to print", 7),
            ("normals", "Normals", "A solid from many points that lie all round it", 2),
            ("network", "Network", "A solid from few or noisy points, or with a side missing", 3),
            ("volume", "Volume", "The outside of points that fill a body", 4),
            ("tubes", "Tubes", "Tubes along twigs, wires and lattices", 8),
            ("walls", "Walls", "A hollow thing with thin walls, such as an open box", 9),
        ],
    )
    resolution: _faces(0, 0, ". 0 suits it to the cloud")
    quads: _quads()
    multiresolution: BoolProperty(
        name="Multiresolution", description="A light cage of quads, with the detail in a modifier, ready to sculpt"
    )
    fit: BoolProperty(
        name="Fit to Points",
        description="Follow the points closely. If off, show the model's first guess",
        default=True,
    )
    mirror: BoolProperty(
        name="Use Symmetry",
        description="Take a missing side from the thing's own mirror image, if the points bear that out",
        default=True,
    )
    trim: BoolProperty(name="Trim Unseen Sides", description="Remove faces far from any point, leaving the mesh open")
    distances: BoolProperty(
        name="Distance Attribute",
        description="Store how far each vertex is from the cloud, to show what was measured and what was guessed",
    )


class GenerateOptions:
    like: StringProperty(
        name="Like",
        description="A collection. Each shape is then made of its meshes, with their polygons, UVs and materials",
    )
    count: _count(4)
    seed: _seed()
    variety: FloatProperty(
        name="Variety",
        description="0 gives the most ordinary shape, 1 the usual range, and more gives odd ones",
        default=1.0,
        min=0.0,
        max=limits.MAX_VARIETY,
    )
    resolution: _faces(limits.DEFAULT_FACES)
    quads: _quads()
    real_size: BoolProperty(
        name="Real Size",
        description="Stand each shape at the cursor's height, as large as such things are. If off, it fills a ball",
        default=True,
    )
    part_materials: BoolProperty(
        name="Part Materials", description="Give each kind of part a material, which all of the model's shapes share"
    )


class TrainOptions:
    collection: StringProperty(name="Collection", description="The shapes to learn from. Empty means the active one")
    minutes: FloatProperty(
        name="Minutes",
        description="How long to train",
        default=10.0,
        min=0.01,
        max=10_000.0,
        soft_min=2.0,
        precision=0,
        step=100,
    )
    commercial_use: BoolProperty(
        name="Commercial Use", description="These shapes are yours, or their licence allows commercial work"
    )


class SurfaceOptions:
    resolution: _faces(0, 0, ". 0 suits it to the shapes")
    quads: _quads()


class MorphOptions:
    steps: IntProperty(name="Steps", description="Shape keys from one shape to the next", default=8, min=1, max=64)
    in_place: BoolProperty(name="In Place", description="Stay where the active object is, instead of travelling")


class VariationOptions:
    count: _count(4)
    seed: _seed()
    strength: FloatProperty(
        name="Strength",
        description="0 copies the shape, and 1 gives very different ones",
        default=0.35,
        min=0.0,
        max=1.0,
        subtype="FACTOR",
    )


class ShellOptions:
    shells: IntProperty(
        name="Shells",
        description="How many nested surfaces, from inside the shape to outside",
        default=3,
        min=1,
        max=19,
    )


class ResampleOptions:
    points: IntProperty(
        name="Points", description="How many points the new cloud has", default=10_000, min=1, max=limits.MAX_RESAMPLED
    )


class BakeOptions:
    texture_size: _texture_size(1024)


class MeshSettings(CloudOptions, MeshOptions, AssetOptions, AlignOptions, bpy.types.PropertyGroup):
    model: EnumProperty(name="Model", description="What kind of thing the cloud shows", items=models.items_with_auto)


class GenerateSettings(GenerateOptions, bpy.types.PropertyGroup):
    model: EnumProperty(
        name="Model",
        description="What kind of thing to make",
        items=models.named_items,
        default=models.number_of(models.FIRST),
    )


class TrainSettings(TrainOptions, bpy.types.PropertyGroup):
    pass


class ToolSettings(
    SurfaceOptions, MorphOptions, VariationOptions, ShellOptions, ResampleOptions, BakeOptions, bpy.types.PropertyGroup
):
    pass


class SceneSettings(bpy.types.PropertyGroup):
    mesh: PointerProperty(type=MeshSettings, description="The settings of HyperFlow Mesh")
    generate: PointerProperty(type=GenerateSettings, description="The settings of Generate")
    train: PointerProperty(type=TrainSettings, description="The settings of Train")
    tools: PointerProperty(type=ToolSettings, description="The settings of the shape tools")


class ResultData(bpy.types.PropertyGroup):
    """What a result keeps in the .blend file. These names are part of the stored format."""

    stored: StringProperty(description="The shape, as `bridge/storage.py` writes it, in base64", options={"HIDDEN"})
    model: StringProperty(name="Model", description="The model that made this mesh")
    fit_error: FloatProperty(
        name="Fit Error", description="The points' mean distance from the mesh", subtype="DISTANCE"
    )
    cloud: StringProperty(name="Cloud", description="The object that this mesh was made from")
    checksum: StringProperty(description="Of the vertices that `stored` describes, to notice edits", options={"HIDDEN"})
    signature: StringProperty(description="Of all that the mesh held when it was made", options={"HIDDEN"})
    ties: StringProperty(description="How it lies on its cloud, as `ties.py` writes it", options={"HIDDEN"})
    surface: StringProperty(name="Surface", description="Whether it was meshed as a solid, or open")
    method: StringProperty(name="Method", description="How its surface was made")
    reason: StringProperty(name="Reason", description="Why that method was used")
    guessed: FloatProperty(name="Guessed", description="The share of its area that is far from all the points")
    webs: IntProperty(name="Webs", description="How many of the scan's handles are spanned, to make it a sphere")
    pieces: IntProperty(name="Pieces", description="How many separate pieces it has")
    volume: FloatProperty(name="Volume", description="What it encloses before the object's scale, or 0 if it is open")
    sphere: BoolProperty(name="Sphere Topology", description="Whether the mesh is the image of spheres")
    parts: StringProperty(description="The parts that its material slots stand for, a line each", options={"HIDDEN"})
    faces: _faces(limits.DEFAULT_FACES)
    quads: _quads()


CLASSES = (MeshSettings, GenerateSettings, TrainSettings, ToolSettings, SceneSettings, ResultData)
