"""Where the add-on's files, preferences and runtime are."""

import os
import shutil
from pathlib import Path
from typing import Any

import bpy

from ..runtime.bridge.installer import environment_in, python_in
from ..runtime.errors import HyperFlowError

ADDON = str(__package__).rpartition(".")[0]


def preferences() -> Any:
    return bpy.context.preferences.addons[ADDON].preferences


def user_folder() -> Path:
    return Path(bpy.utils.extension_path_user(ADDON, create=True))


def trained_folder() -> Path:
    """Outside the add-on's own folder, which Blender deletes with it."""
    return Path(bpy.utils.user_resource("DATAFILES", path="hyperflow_models"))


def log_path() -> Path:
    return user_folder() / "log.txt"


def private_python() -> Path:
    return python_in(environment_in(user_folder()))


def chosen_python() -> str:
    """The user's own choice of Python for the worker, or nothing."""
    return os.environ.get("HYPERFLOW_PYTHON") or str(bpy.path.abspath(preferences().python))


def worker_python() -> Path:
    if chosen := chosen_python():
        if not (found := shutil.which(chosen)):
            raise HyperFlowError(f"The HyperFlow runtime is missing: there is no Python at {chosen}.")
        return Path(found)
    if not private_python().exists():
        raise HyperFlowError("The HyperFlow runtime is not installed: press Install Runtime in the HyperFlow panel.")
    return private_python()
