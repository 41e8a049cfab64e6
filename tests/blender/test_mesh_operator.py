import os
import shutil

import bpy
import numpy as np
import pytest
from clouds import FIXTURES, ellipsoid, off_ellipsoid, things_on_a_floor
from mathutils import Matrix
from mathutils.bvhtree import BVHTree
from scenes import add_cloud, add_coloured_cloud, census, is_closed_and_outwards, select, world_vertices


def test_the_result_lands_on_a_parented_turned_and_mirrored_cloud():
    parent = add_cloud([], "Parent")
    parent.location, parent.rotation_euler, parent.scale = (5, -3, 2), (0.3, 0.2, 1), (2, 1, 1.5)
    cloud = add_cloud(ellipsoid())
    cloud.parent, cloud.rotation_euler, cloud.scale = parent, (1, 0, 0.5), (-1, 2, 1)
    before = world_vertices(cloud)
    assert bpy.ops.hyperflow.mesh() == {"FINISHED"}
    result = bpy.context.object
    local = np.array([cloud.matrix_world.inverted() @ result.matrix_world @ v.co for v in result.data.vertices])
    assert off_ellipsoid(local).mean() < 0.01
    assert is_closed_and_outwards(result)
    assert result.name == "Cloud Mesh" and result.data.polygons[0].use_smooth
    np.testing.assert_array_equal(world_vertices(cloud), before)


def test_geometry_nodes_points_are_meshed(addon):
    addon("hyperflow_blender.materials").show_as_dots(add_cloud(ellipsoid()), 0.01)
    bpy.ops.hyperflow.mesh()
    assert off_ellipsoid(world_vertices(bpy.context.object)).mean() < 0.03


def test_a_point_cloud_object_is_meshed():
    if bpy.app.version < (4, 5):
        pytest.skip("this Blender cannot convert to a point cloud object")
    add_cloud(ellipsoid()).location = (0, 0, 3)
    bpy.ops.object.convert(target="POINTCLOUD")
    assert bpy.context.object.type == "POINTCLOUD"
    bpy.ops.hyperflow.mesh()
    assert off_ellipsoid(world_vertices(bpy.context.object) - (0, 0, 3)).mean() < 0.03


@pytest.mark.parametrize("by", ["box", "selection"])
def test_a_cloud_is_cropped(by):
    cloud = add_cloud(np.concatenate([ellipsoid(), ellipsoid(seed=1) + np.array([0, 3, 0])]))
    cloud.location.z = 5
    if by == "box":
        bpy.ops.object.empty_add(type="CUBE", radius=1.2, location=(0, 0, 5), rotation=(0.3, 0, 0))
        select(cloud)
        bpy.ops.hyperflow.mesh(box="Empty")
    else:
        cloud.data.vertices.foreach_set("select", np.arange(1200) < 600)
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.hyperflow.mesh()
    assert off_ellipsoid(world_vertices(bpy.data.objects["Cloud Mesh"]) - (0, 0, 5)).max() < 0.1


def test_things_on_a_floor_become_objects_of_their_own():
    add_cloud(things_on_a_floor(30_000))
    bpy.ops.hyperflow.mesh(remove_ground=True, split=True)
    assert [is_closed_and_outwards(each) for each in bpy.context.selected_objects] == [True, True]
    assert bpy.context.object.data.hyperflow.surface == "solid"


def test_a_cubes_faces_and_corner_colours_count():
    bpy.ops.mesh.primitive_cube_add()
    painted = bpy.context.object.data.color_attributes.new("Paint", "BYTE_COLOR", "CORNER")
    painted.data.foreach_set("color", [0, 1, 0, 1] * 24)
    bpy.ops.hyperflow.mesh(resolution=2000)
    result = bpy.context.object
    np.testing.assert_allclose(np.abs(world_vertices(result)).max(axis=1), 1, atol=0.02)
    np.testing.assert_allclose(result.data.color_attributes["Col"].data[0].color, [0, 1, 0, 1], atol=0.01)


def test_one_undo_removes_all_the_results():
    select(add_cloud(ellipsoid(), "A"), add_cloud(ellipsoid(seed=1), "B"))
    bpy.ops.ed.undo_push()
    before = census()
    bpy.ops.hyperflow.mesh("EXEC_DEFAULT", True)
    assert {"A Mesh", "B Mesh"} < set(bpy.data.objects.keys())
    bpy.ops.ed.undo()
    assert census() == before


def test_a_bad_cloud_does_not_stop_a_good_one():
    select(add_cloud(ellipsoid(5), "Bad"), add_cloud(ellipsoid(), "Good"))
    bpy.ops.hyperflow.mesh()
    assert sorted(bpy.data.objects.keys()) == ["Bad", "Good", "Good Mesh"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("selection", "Select a point cloud"),
        ("points", "Cloud: The cloud has 5 usable points"),
        ("runtime", "runtime is not installed"),
        ("python", "there is no Python at"),
        ("checkpoint", "cut.safetensors is damaged"),
    ],
)
def test_a_fault_gives_one_sentence_and_changes_nothing(fault, words, tmp_path, monkeypatch):
    add_cloud(ellipsoid(5 if fault == "points" else 100))
    options = {}
    if fault == "selection":
        select()
    elif fault == "runtime":
        monkeypatch.delenv("HYPERFLOW_PYTHON")
    elif fault == "python":
        monkeypatch.setenv("HYPERFLOW_PYTHON", str(tmp_path / "gone"))
    elif fault == "checkpoint":
        options["model"] = shutil.copy(FIXTURES / "model_1.safetensors", str(tmp_path / "cut.safetensors"))
        os.truncate(options["model"], os.stat(options["model"]).st_size - 100)  # noqa: PTH116
    before, selected = census(), list(bpy.context.selected_objects)
    with pytest.raises(RuntimeError, match=words) as caught:
        bpy.ops.hyperflow.mesh(**options)
    assert "\n" not in str(caught.value).strip()
    assert census() == before and list(bpy.context.selected_objects) == selected


def test_a_worker_killed_in_a_job_is_reported_and_replaced(addon, monkeypatch):
    add_cloud(ellipsoid())
    process_class, before = addon("hyperflow_blender.client").Process, census()
    ask = process_class.ask
    with monkeypatch.context() as patch:
        patch.setattr(process_class, "ask", lambda self, request: (ask(self, request), self._process.kill()))
        with pytest.raises(RuntimeError, match="stopped unexpectedly"):
            bpy.ops.hyperflow.mesh(quality="high")
    assert census() == before
    assert bpy.ops.hyperflow.mesh() == {"FINISHED"}


def _red_above_blue(kind):
    points = ellipsoid(3000)
    colours = np.where(points[:, 2:] > 0, [1.0, 0, 0], [0, 0, 1.0])
    if kind != "splat":
        return add_coloured_cloud(points, colours, kind)
    data = add_cloud(points).data
    for channel in range(3):
        values = (colours[:, channel] - 0.5) / 0.28209479
        data.attributes.new(f"f_dc_{channel}", "FLOAT", "POINT").data.foreach_set("value", values)


@pytest.mark.parametrize("kind", ["FLOAT_COLOR", "BYTE_COLOR", "splat"])
def test_colours_carry_over_with_a_material(kind):
    _red_above_blue(kind)
    bpy.ops.hyperflow.mesh()
    result = bpy.context.object
    colours = np.array([each.color[:3] for each in result.data.color_attributes["Col"].data])
    heights = world_vertices(result)[:, 2]
    np.testing.assert_allclose(colours[heights > 0.15].mean(axis=0), [1, 0, 0], atol=0.01)
    np.testing.assert_allclose(colours[heights < -0.15].mean(axis=0), [0, 0, 1], atol=0.01)
    assert any(node.type == "VERTEX_COLOR" for node in result.active_material.node_tree.nodes)


@pytest.mark.parametrize("topology", ["auto", "sphere"])
def test_a_baked_texture_has_the_colours_at_the_uvs(topology):
    _red_above_blue("FLOAT_COLOR")
    bpy.ops.hyperflow.mesh(topology=topology, quality="preview" if topology == "sphere" else "standard")
    bpy.ops.hyperflow.bake(texture_size=256)
    data = bpy.context.object.data
    image = next(node.image for node in data.materials[0].node_tree.nodes if node.type == "TEX_IMAGE")
    pixels = np.array(image.pixels).reshape(256, 256, 4)
    uvs = np.array([each.vector for each in data.uv_layers[0].uv]).reshape(-1, 3, 2).mean(axis=1)
    heights = np.array([polygon.center.z for polygon in data.polygons])
    red = pixels[(uvs[:, 1] * 256).astype(int), (uvs[:, 0] * 256).astype(int), 0] > 0.5
    assert np.mean((red == (heights > 0))[np.abs(heights) > 0.1]) > 0.99
    assert image.packed_file


def test_the_resolution_changes_in_place_and_keeps_the_attributes():
    add_cloud(ellipsoid())
    bpy.ops.hyperflow.mesh(distances=True)
    result = bpy.context.object
    result.matrix_world = Matrix.Translation((0, 0, 4))
    for faces in (500, 12_000):
        bpy.ops.hyperflow.remesh(resolution=faces)
        assert len(result.data.polygons) == faces and is_closed_and_outwards(result)
        assert off_ellipsoid(world_vertices(result) - (0, 0, 4)).mean() < 0.03
        assert 0 < np.mean([each.value for each in result.data.attributes["distance_to_cloud"].data]) < 0.15


def test_a_real_scan_gives_a_closed_mesh_on_the_scan(outside_data):
    bpy.ops.wm.ply_import(filepath=str(outside_data / "cases/real/redwood_05117.ply"))
    points = world_vertices(bpy.context.object)[::50]
    bpy.ops.hyperflow.mesh()
    result = bpy.context.object
    tree = BVHTree.FromPolygons(world_vertices(result).tolist(), [face.vertices[:] for face in result.data.polygons])
    assert is_closed_and_outwards(result)
    assert np.quantile([tree.find_nearest(point)[3] for point in points], 0.95) < 0.01 * np.ptp(points, axis=0).max()


def test_a_result_stays_put_after_its_transform_is_applied():
    add_cloud(ellipsoid())
    bpy.ops.hyperflow.mesh()
    result = bpy.context.object
    result.data.transform(Matrix.Translation((0, 0, 4)) @ Matrix.Scale(2, 4))
    bpy.ops.hyperflow.remesh(resolution=1000)
    bpy.ops.hyperflow.resample(points=200)
    for obj in (result, bpy.context.object):
        assert off_ellipsoid((world_vertices(obj) - (0, 0, 4)) / 2).mean() < 0.03
