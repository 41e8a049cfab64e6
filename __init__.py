"""The Blender extension's entry point. It imports lazily, so that tools can read this folder without bpy."""


def register() -> None:
    from .hyperflow_blender import registration

    registration.register()


def unregister() -> None:
    from .hyperflow_blender import registration

    registration.unregister()
