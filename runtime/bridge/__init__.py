"""The processes that work for Blender: the worker and the installer."""
