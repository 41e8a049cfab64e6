import base64
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import bpy
import laspy
import numpy as np
import pytest
from clouds import FIXTURES, ROOT, ellipsoid, off_ellipsoid, terrain
from scenes import add_cloud, census, generate, world_vertices

MAP_PLACE = np.array([512434, 5405590, 348])


def test_map_coordinates_become_small_ones_and_a_shared_offset(tmp_path):
    for name, shift in (("wörld a", 0), ("b", 5)):
        np.savetxt(tmp_path / f"{name}.xyz", ellipsoid() + MAP_PLACE + [shift, 0, 0])
    bpy.ops.hyperflow.import_cloud(directory=str(tmp_path), files=[{"name": "wörld a.xyz"}, {"name": "b.xyz"}])
    first, second = bpy.data.objects["wörld a"], bpy.data.objects["b"]
    np.testing.assert_allclose(world_vertices(first) + first["hyperflow_offset"] - MAP_PLACE, ellipsoid(), atol=1e-6)
    np.testing.assert_allclose(world_vertices(second) - world_vertices(first) - [5, 0, 0], 0, atol=1e-5)
    bpy.ops.hyperflow.mesh()
    result = bpy.data.objects["wörld a Mesh"]
    assert off_ellipsoid(world_vertices(result) + result["hyperflow_offset"] - MAP_PLACE).mean() < 0.03


def test_neighbours_stay_together_when_only_one_is_far_enough_to_be_moved(tmp_path):
    for name, shift in (("a", 380), ("b", 395)):
        np.savetxt(tmp_path / f"{name}.xyz", ellipsoid() + np.array([shift, 0, 0]))
        bpy.ops.hyperflow.import_cloud(filepath=str(tmp_path / f"{name}.xyz"))
    first, second = (world_vertices(bpy.data.objects[name]) for name in "ab")
    np.testing.assert_allclose(second - first - [15, 0, 0], 0, atol=1e-3)


def test_named_columns_are_imported_and_their_colours_shown(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.c_[np.arange(600) % 3, ellipsoid(), np.tile([255, 0, 0], (600, 1))])
    bpy.ops.hyperflow.import_cloud(filepath=str(tmp_path / "a.txt"), columns="skip x y z r g b")
    shown = [each.object.data for each in bpy.context.evaluated_depsgraph_get().object_instances if each.is_instance]
    assert len(shown[0].points) == 600 and shown[0].attributes["Col"].data[0].color[:] == (1, 0, 0, 1)


def test_rows_of_zeros_do_not_cost_a_map_scan_its_precision(tmp_path):
    np.savetxt(tmp_path / "a.xyz", np.concatenate([ellipsoid() + MAP_PLACE, np.zeros((100, 3))]))
    bpy.ops.hyperflow.import_cloud(filepath=str(tmp_path / "a.xyz"))
    cloud = bpy.context.object
    assert off_ellipsoid(world_vertices(cloud)[:600] + cloud["hyperflow_offset"] - MAP_PLACE).max() < 1e-5


def as_the_worker_gets(addon, obj):
    subject = addon("hyperflow_blender.scene_reading").read_cloud(bpy.context, obj, obj.location)
    return addon("hyperflow_blender.operators.base").request("mesh", [subject])


@pytest.mark.parametrize("brightness", [0, 60_000])
def test_a_las_files_classes_go_back_to_the_worker(tmp_path, addon, brightness):
    las, classes = laspy.create(point_format=2), np.arange(600) % 5 + 1
    las.x, las.y, las.z = ellipsoid().T
    las.classification, las.red = classes, np.full(600, brightness)
    las.write(tmp_path / "a.las")
    bpy.ops.hyperflow.import_cloud(filepath=str(tmp_path / "a.las"))
    attribute = bpy.context.object.data.attributes["classification"]
    assert (attribute.data_type, attribute.domain) == ("INT", "POINT")
    np.testing.assert_array_equal(as_the_worker_gets(addon, bpy.context.object).arrays["0.classes"], classes)


@pytest.mark.parametrize(("engine", "shading"), [("BLENDER_WORKBENCH", "SOLID"), ("CYCLES", "MATERIAL")])
def test_a_coloured_cloud_imports_under_any_engine(tmp_path, engine, shading):
    np.savetxt(tmp_path / "a.txt", np.c_[ellipsoid(), np.tile([255, 0, 0], (600, 1))])
    bpy.context.scene.render.engine = engine
    assert bpy.ops.hyperflow.import_cloud(filepath=str(tmp_path / "a.txt")) == {"FINISHED"}
    assert {area.spaces.active.shading.type for area in bpy.context.screen.areas if area.type == "VIEW_3D"} == {shading}


def test_the_import_turns_the_chosen_axis_up(tmp_path):
    np.savetxt(tmp_path / "a.asc", ellipsoid())
    bpy.ops.hyperflow.import_cloud(filepath=str(tmp_path / "a.asc"), up="-y")
    np.testing.assert_allclose(world_vertices(bpy.context.object), ellipsoid()[:, [0, 2, 1]] * [1, 1, -1], atol=1e-6)


def test_a_heavy_mesh_reaches_the_worker_with_its_faces(addon):
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=500, y_subdivisions=500)
    assert as_the_worker_gets(addon, bpy.context.object).arrays["0.faces"].shape == (500_000, 3)


def test_a_result_keeps_no_folder_of_its_model_and_still_finds_it(tmp_path):
    for folder, model in (("private a", "seat"), ("private b", "vessel")):
        (tmp_path / folder).mkdir()
        shutil.copy(ROOT / f"runtime/weights/{model}.safetensors", tmp_path / folder / "mine.safetensors")
        (made,) = generate(model=str(tmp_path / folder / "mine.safetensors"), part_materials=True)
    bpy.ops.hyperflow.variations(count=1, resolution=1500)
    varied = bpy.context.object.data.hyperflow
    assert varied.parts == made.data.hyperflow.parts != ""
    for stored in (base64.b64decode(each.stored) for each in (varied, made.data.hyperflow)):
        assert b"mine.safetensors" in stored and b"private" not in stored
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), compress=False, copy=True)
    assert b"private a" not in (content := (tmp_path / "a.blend").read_bytes()) and b"private b" not in content


def test_an_unreadable_file_is_named(tmp_path):
    (tmp_path / "cut.las").write_bytes(b"LASF")
    before = census()
    with pytest.raises(RuntimeError, match=r"Cannot read .*cut\.las"):
        bpy.ops.hyperflow.import_cloud(filepath=str(tmp_path / "cut.las"))
    assert census() == before


def test_an_exported_collection_trains_with_the_addons_own_trainer(tmp_path, addon):
    generate(5)
    add_cloud(ellipsoid(), "../odd; name")
    bpy.ops.hyperflow.export_training(directory=str(tmp_path))
    (folder,) = tmp_path.iterdir()
    assert sorted(path.suffix for path in folder.iterdir()) == [".npy"] + [".obj"] * 5
    with pytest.raises(RuntimeError, match="exists already"):
        bpy.ops.hyperflow.export_training(directory=str(tmp_path))
    trainer = addon("runtime.bridge.builds").ROOT / "training/train.py"
    model = tmp_path / "mine.safetensors"
    subprocess.run([os.environ["HYPERFLOW_PYTHON"], trainer, folder, "-o", model, "--minutes", "0.01"], check=True)
    assert bpy.ops.hyperflow.generate(model=str(model), count=1, resolution=500) == {"FINISHED"}


def test_own_models_join_the_lists_and_commercial_use_narrows_them(addon):
    models, preferences = addon("hyperflow_blender.models"), addon("hyperflow_blender.installation").preferences()
    own = str(FIXTURES / "model_1.safetensors")
    bpy.ops.hyperflow.add_model(filepath=own)
    try:
        bpy.context.scene.hyperflow.generate.model = own
        assert {own, "chair", "objects"} < set(models.for_worker("all")["model"])
        assert models.for_worker("auto")["model"] == ["objects"]
        preferences.commercial_only = True
        with pytest.raises(RuntimeError, match="commercial use"):
            generate()
    finally:
        preferences.commercial_only = False
        bpy.ops.hyperflow.forget_model(index=0)
    with pytest.raises(RuntimeError, match="not a HyperFlow model"):
        bpy.ops.hyperflow.add_model(filepath=__file__)


def test_the_zip_holds_the_product_alone(archive):
    names = zipfile.ZipFile(archive).namelist()
    assert {
        "runtime/weights/chair.safetensors",
        "runtime/weights/meshing/occupancy.safetensors",
        "runtime/bridge/versions.txt",
        "training/train.py",
        "pyproject.toml",
        "LICENSE",
    } < set(names)
    assert not [name for name in names if name.startswith((".", "tests/", "docs/")) or name.endswith(".pyc")]


def test_plain_python_packs_what_blenders_own_builder_does(tmp_path):
    builder = Path(bpy.utils.system_resource("SCRIPTS"), "addons_core/bl_pkg/cli/blender_ext.py")
    subprocess.run([sys.executable, builder, "build", "--source-dir", ROOT, "--output-dir", tmp_path], check=True)
    subprocess.run([sys.executable, "-S", ROOT / "tools/build_extension.py", "-o", tmp_path / "ours"], check=True)
    theirs, ours = (zipfile.ZipFile(next(folder.glob("*.zip"))).infolist() for folder in (tmp_path, tmp_path / "ours"))
    assert {each.filename: each.CRC for each in ours} == {
        each.filename: each.CRC for each in theirs if not each.is_dir()
    }


def test_a_lidar_tile_brings_its_intensity_and_can_be_meshed_by_class(tmp_path):
    las, points = laspy.create(point_format=1), np.r_[terrain(4000), 0.2 * ellipsoid() + [0, 0, 0.5]] * 50
    (las.x, las.y, las.z), las.classification, las.intensity = (
        points.T,
        np.where(points[:, 2] > 10, 5, 2),
        np.arange(4600),
    )
    las.write(tmp_path / "a.las")
    bpy.ops.hyperflow.import_cloud(filepath=str(tmp_path / "a.las"))
    assert bpy.context.object.data.attributes["intensity"].data[77].value == 77
    bpy.ops.hyperflow.mesh(classes={"ground"}, detail=2, fill=20)
    assert bpy.context.object.data.hyperflow.method == "terrain" and bpy.context.object.dimensions.z < 10
