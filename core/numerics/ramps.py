"""Fading and limiting whole arrays."""

import numpy as np

from ..arrays import Array


def smoothstep(values: Array, start: float, end: float) -> Array:
    """From 0 at `start` to 1 at `end`, level at both. Either may be the greater."""
    fractions = np.clip((values - start) / (end - start), 0.0, 1.0)
    return fractions * fractions * (3.0 - 2.0 * fractions)


def limited(vectors: Array, max_lengths: Array | float) -> Array:
    """The rows, each shortened to its maximum length if it is longer."""
    lengths = np.sqrt(np.einsum("ni,ni->n", vectors, vectors))
    return vectors * (max_lengths / np.maximum(lengths, max_lengths))[:, None]
