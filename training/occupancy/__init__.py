"""Training the occupancy network, which says what is inside a cloud."""
