"""A training run: its options, loop and state."""
