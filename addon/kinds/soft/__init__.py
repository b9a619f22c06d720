"""Soft bodies: their descriptor and reader, and the views of their tetrahedra."""
