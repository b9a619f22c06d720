"""Simulating from plain arrays, for programs that have no Blender."""
