"""Carrying the user's own meshes to a model's new shapes."""
