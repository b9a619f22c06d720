"""Rigid bodies and their joints: descriptors, readers and writer, and Convert and Fracture."""
