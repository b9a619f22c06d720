"""The solver that the world sees for one cloth."""

from ..solver import DeformableSolver
from .body import ClothBody


class ClothSolver(DeformableSolver):
    body_class = ClothBody
