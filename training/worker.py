"""The process that trains for Blender. It is not the usual worker, so that its memory is given back."""

from hyperflow.bridge.worker import serve

if __name__ == "__main__":
    serve("hyperflow_training.running.blender_job")
