"""Generating, morphing and varying shapes."""
