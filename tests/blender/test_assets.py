"""Game assets, and the user's own work on a result."""

import os
import subprocess

import bpy
import numpy as np
import pytest
from clouds import ellipsoid, sphere
from demo_scene import stage
from mathutils import Matrix, Vector
from scenes import add_cloud, add_coloured_cloud, select, world_vertices


def bumpy_ball():
    ball = sphere(60_000)
    return ball * (1 + 0.02 * np.sin(14 * ball).prod(axis=1, keepdims=True) + 0.01 * np.sin(25 * ball[:, 2:]))


def picture_of(obj, path):
    """How one sun lights it, by Blender's own renderer."""
    for each in bpy.context.scene.objects:
        each.hide_render = each.type == "MESH" and each != obj
    obj.visible_shadow = False
    for material in obj.data.materials:
        material.cycles.use_bump_map_correction = False  # it dims mapped normals that lean towards a low sun
    bpy.context.scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
    return np.array(bpy.data.images.load(str(path)).pixels).reshape(96, 96, 4)[24:72, 24:72, 0]


def test_the_normal_map_shades_the_light_mesh_like_the_heavy_one_in_blender_and_from_a_glb(tmp_path):
    np.save(tmp_path / "a.npy", bumpy_ball())
    command = ["-m", "hyperflow.cli.main", "mesh", "a.npy", "--faces", "400", "--texture", "512", "-o", "a.glb"]
    subprocess.run([os.environ["HYPERFLOW_PYTHON"], *command], cwd=tmp_path, check=True)
    add_cloud(bumpy_ball())
    bpy.ops.hyperflow.mesh()
    heavy = bpy.context.object
    bpy.ops.hyperflow.game_asset(faces=400, texture_size=512)
    light = bpy.context.object
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "a.glb"))
    loaded = bpy.context.object
    stage(Vector(), 2.2, (96, 96))
    bpy.context.scene.cycles.samples = 8
    wanted = picture_of(heavy, tmp_path / "heavy.png")

    def mismatch(obj, name):
        return np.std(picture_of(obj, tmp_path / name) - wanted)

    mapped = [mismatch(light, "light.png"), mismatch(loaded, "loaded.png")]
    light.data.materials.clear()
    assert len(light.data.polygons) == 400 and max(mapped) < 0.45 * mismatch(light, "bare.png")


def test_an_asset_can_stand_on_its_base():
    points = ellipsoid(20_000)
    cloud = add_cloud(points[points[:, 0] > -0.5])
    cloud.location = (1, 2, 3)
    bpy.ops.hyperflow.game_asset(faces=500, texture_size=64, upright=True)
    vertices = world_vertices(bpy.context.object) - bpy.context.object.location
    np.testing.assert_allclose([vertices[:, 2].min(), vertices[:, 2].max()], [0, 1.5], atol=0.02)


@pytest.fixture
def striped():
    points = ellipsoid(20_000)
    cloud = add_coloured_cloud(points, np.where(np.sin(25 * points[:, :1]) > 0, [1.0, 0, 0], [0, 0, 1.0]))
    bpy.ops.hyperflow.mesh(resolution=200)
    return cloud, bpy.context.object


@pytest.mark.parametrize("applied", [False, True])
def test_a_bake_is_right_after_both_the_mesh_and_its_cloud_have_moved(striped, applied):
    cloud, result = striped
    places = np.array([polygon.center.x for polygon in result.data.polygons])
    for obj, move in (
        (result, Matrix.Rotation(1, 4, "Y")),
        (cloud, Matrix.Translation((9, 0, 1)) @ Matrix.Scale(2, 4)),
    ):
        if applied:
            obj.data.transform(move)
        else:
            obj.matrix_world = move
    bpy.ops.hyperflow.bake(texture_size=256)
    material = result.data.materials[result.data.polygons[0].material_index]
    image = next(node.image for node in material.node_tree.nodes if node.type == "TEX_IMAGE")
    u, v = (np.array([each.vector for each in result.data.uv_layers[0].uv]).reshape(-1, 3, 2).mean(axis=1) * 256).T
    red = np.array(image.pixels).reshape(256, 256, 4)[v.astype(int), u.astype(int), 0] > 0.5
    assert np.mean((red == (np.sin(25 * places) > 0))[np.abs(np.sin(25 * places)) > 0.5]) > 0.97


def test_a_bake_shows_on_the_faces_and_spares_the_users_material(striped):
    data = striped[1].data
    data.materials.append(bpy.data.materials.new("Mine"))
    data.polygons.foreach_set("material_index", [1] * len(data.polygons))
    bpy.ops.hyperflow.bake(texture_size=64)
    assert "hyperflow_baked" in data.materials[data.polygons[0].material_index] and "Mine" in data.materials


def paint(obj):
    obj.data.color_attributes["Col"].data[0].color = (0, 1, 0, 1)


@pytest.mark.parametrize(
    "work",
    [
        paint,
        lambda obj: obj.vertex_groups.new().add([0], 0.5, "ADD"),
        lambda obj: obj.data.materials.append(bpy.data.materials.new("Mine")),
        lambda obj: obj.data.uv_layers.new(name="Mine"),
    ],
)
def test_another_resolution_leaves_a_mesh_with_work_on_it_alone(striped, work):
    result = striped[1]
    work(result)
    select(result)
    bpy.ops.hyperflow.remesh(resolution=100)
    assert (len(result.data.polygons), len(bpy.context.object.data.polygons)) == (200, 100)
