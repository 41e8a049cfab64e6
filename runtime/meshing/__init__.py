"""From a cloud to its mesh. `pipeline` runs the steps."""
