"""Spreading a change of Rest Scale over the steps of a frame. At once, it would jolt a cloth."""

import numpy as np

from ....arrays import Floats
from ....numerics.batches import rebatched
from ..explicit.substeps import ExplicitElements


class Resizing:
    def __init__(self, elements: ExplicitElements, of_faces: Floats, of_edges: Floats) -> None:
        """elements: with their new sizes. of_faces, of_edges: each old scale over the new one."""
        self._first_edge = first = len(elements.strain_limits) - len(of_edges)
        self._threads = elements.membranes["threads"].copy()
        self._limits = elements.strain_limits[first:].copy()
        padded = np.append(of_faces, np.ones(8 * len(self._threads) - len(of_faces)))
        self._face_ratios, self._edge_ratios = rebatched(padded[:, None], 8), of_edges

    def apply(self, elements: ExplicitElements, fraction: float) -> None:
        """Give the elements their sizes of a fraction of the way through the frame."""
        elements.membranes["threads"] = self._threads * self._face_ratios ** (fraction - 1.0)
        limits, ratios = elements.strain_limits[self._first_edge :], self._edge_ratios
        for name in ("rest_length", "max_length"):
            limits[name] = self._limits[name] * ratios ** (1.0 - fraction)
