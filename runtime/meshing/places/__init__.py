"""Surfaces of places: open sheets at any size, bare ground, and what is added to them."""
