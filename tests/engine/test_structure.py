import ast
import tomllib

import pytest
from clouds import ROOT

FORBIDDEN = {
    "runtime": {"bpy", "hyperflow_training", "training", "hyperflow_blender"},
    "training": {"bpy", "hyperflow_blender"},
    "hyperflow_blender": {"torch", "hyperflow", "hyperflow_training", "training", "scipy", "trimesh"},
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_the_boundaries_hold(folder):
    imports = {(path.name, name) for path in (ROOT / folder).rglob("*.py") for name in imported_by(path)}
    assert imports and not {pair for pair in imports if pair[1] in FORBIDDEN[folder]}


def test_the_package_and_the_extension_have_one_version():
    package, manifest = (
        tomllib.loads((ROOT / name).read_text()) for name in ("pyproject.toml", "blender_manifest.toml")
    )
    assert package["project"]["version"] == manifest["version"]
