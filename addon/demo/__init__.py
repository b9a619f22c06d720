"""Example scenes, and the pictures that show them before and after a bake."""
