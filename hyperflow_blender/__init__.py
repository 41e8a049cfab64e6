"""The Blender add-on. It never imports torch: a worker process does the computing."""
