import bpy
from manual import examples, write_scan


def test_the_manuals_script_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scan(tmp_path)
    (code,) = examples("docs/blender.md", "python")
    exec(code, {})
    assert len(bpy.data.objects["scan Mesh Asset"].data.polygons) == 1000 and "morph" in bpy.context.object
