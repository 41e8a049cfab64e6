"""Surfaces of what is too thin for the other methods: tubes round strands, and walls between two layers."""
