"""What liquids and grains have in common when they push the shapes of other systems."""

from abc import ABC, abstractmethod
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from ...arrays import Floats, Points
from ...collision.shapes import Others
from .constants import MAX_COUPLED_STEP
from .obstacles import Obstacles
from .particles import Method, Particles
from .walls import Walls


class Reaction(ABC):
    """Steps a method among obstacles, and finds the forces on their nodes."""

    _state: ClassVar[tuple[str, ...]]  # The attributes that a snapshot holds.

    def __init__(self, others: Others, method: Method, density: float) -> None:
        self._others, self._method = others, method
        self._forces = np.zeros_like(others.rest)
        self.set_density(density)

    def set_density(self, density: float) -> None:
        self._density, self._particle_mass = density, density * self._method.medium.pitch**3

    def select(self, obstacles: Obstacles) -> None:
        """Called whenever other shapes have come to be the walls."""
        self._obstacles = obstacles

    @abstractmethod
    def advance(self, particles: Particles, walls: Walls, is_first: bool, start: Points) -> Points:
        """Take a step of the method, and return the mean force on each node.

        start: where the obstacles' points were before the step.
        """

    def gradual_forces(self) -> Points | None:
        """The part of the last forces that is to act gradually. See `Impulses`."""
        return None

    def displacements(self) -> Points | None:
        """How far the last step counted on each node giving way, if at all."""
        return None

    def max_step(self) -> float:
        """The longest step near a shape, in seconds."""
        return MAX_COUPLED_STEP

    def rest_speed(self) -> float:
        """In m/s. A shape that rests on the fluid may show this speed between two steps."""
        return 0.0

    def ballast(self) -> Floats | None:
        """What the last step counted on, if any. See `Impulses`."""
        return None

    def snapshot(self) -> Any:
        return deepcopy([getattr(self, name) for name in self._state])

    def restore(self, state: Any) -> None:
        vars(self).update(zip(self._state, deepcopy(state), strict=True))
