"""Liquids, grains and smoke, which use one sparse grid, one pressure solver and one set of walls.

solver.py runs the particle methods, which are flip.py, sph.py, mpm.py and dem.py, and smoke.py runs
smoke. docs/methods/fluids.md describes them all.
"""
