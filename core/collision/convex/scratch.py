"""Room for one thread to work in."""

from typing import Annotated

import numpy as np

from ...arrays import Array, Layout
from .shape import MOST_VERTICES

POINTS = 4  # Of a manifold.
MOST_EXPANSIONS = 60
MOST_FOUND = 4 * MOST_VERTICES

SCRATCH = np.dtype(
    [
        # Points of the difference a - b, each with the point of a that it comes from.
        ("differences", "f8", (MOST_EXPANSIONS + 4, 2, 3)),
        ("faces", "i8", (2 * MOST_EXPANSIONS + 8, 3)),
        ("planes", "f8", (2 * MOST_EXPANSIONS + 8, 4)),
        ("horizon", "i8", (6 * MOST_EXPANSIONS + 24, 2)),
        # The reference face, and the incident one before and after a cut.
        ("polygons", "f8", (3, 3 * MOST_VERTICES, 3)),
        # Points of contact.
        ("count", "i8"),
        ("points", "f8", (MOST_FOUND, 2, 3)),  # On a, and on b.
        ("normals", "f8", (MOST_FOUND, 3)),  # From b to a.
        ("gaps", "f8", MOST_FOUND),
        ("triangles", "i8", MOST_FOUND),
        ("groups", "i8", MOST_FOUND),
        ("chosen", "i8", POINTS),
    ],
    align=True,
)
Scratches = Annotated[Array, Layout(SCRATCH, 1)]
