"""Plain functions on points and triangles, which know nothing of the networks."""
