"""Blender data to the core's Scene and Source. Readers leave the artist's data as it is."""
