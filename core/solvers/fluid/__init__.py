"""Liquids, grains and smoke: one sparse grid, one pressure solver, and one set of walls."""
