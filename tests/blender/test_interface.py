import bpy
import pytest


def test_every_operator_and_property_has_a_tooltip(addon):
    checked = 0
    for each in addon("hyperflow_blender.registration").CLASSES:
        if issubclass(each, bpy.types.Operator):
            described = getattr(bpy.ops.hyperflow, each.bl_idname.partition(".")[2]).get_rna_type()
            assert described.description not in ("", "(undocumented operator)"), each
        else:
            described = each.bl_rna
        for prop in described.properties:
            if prop.is_runtime:
                checked += 1
                assert prop.description, (each, prop.identifier)
    assert checked > 50


def test_nothing_is_downloaded_without_online_access(addon):
    assert not bpy.app.online_access
    with pytest.raises(RuntimeError, match="Allow Online Access"):
        bpy.ops.hyperflow.install_runtime()
    assert not addon("hyperflow_blender.installation").private_python().exists()


def test_removing_the_runtime_deletes_it_and_leftovers_only(addon):
    installation = addon("hyperflow_blender.installation")
    folder = installation.user_folder()
    installation.private_python().parent.mkdir(parents=True)
    (folder / "building-1").mkdir()
    (folder / "kept.txt").touch()
    bpy.ops.hyperflow.remove_runtime()
    assert sorted(path.name for path in folder.iterdir()) == ["kept.txt", "log.txt"]


def test_the_device_in_use_is_shown():
    bpy.ops.hyperflow.check_runtime()
    assert "torch" in bpy.context.window_manager.hyperflow_device
