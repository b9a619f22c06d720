"""Showing the simulation as the frame changes, without a bake."""
