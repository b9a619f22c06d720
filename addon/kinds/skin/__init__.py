"""Skin layers: their descriptor and reader, and the tools for layers, muscles and weights."""
