"""Reading clouds and writing meshes."""
