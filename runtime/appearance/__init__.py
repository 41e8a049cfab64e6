"""UVs, colours and baking."""
