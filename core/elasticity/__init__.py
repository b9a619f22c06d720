"""Corotational tetrahedra and their implicit step, which soft bodies and flesh both use."""
