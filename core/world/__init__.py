"""Running the solvers of a scene: the clock, stages, loops and checkpoints.

simulation.py is the entry point, and kinds.py ties each kind of body to its solver.
"""
