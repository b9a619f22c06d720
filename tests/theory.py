"""Motions to test with, and measurements to compare with theory."""

import numpy as np


def shove(times, start=0.0, duration=0.25):
    """A smooth move from 0 to 1."""
    t = np.clip((times - start) / duration, 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


def ringing(signal, fps):
    """The natural frequency and damping ratio of a freely decaying signal.

    Samples of a damped oscillation obey s[n + 1] = a s[n] + b s[n - 1]; the roots give both.
    """
    history = np.stack([signal[1:-1], signal[:-2]], axis=1)
    a, b = np.linalg.lstsq(history, signal[2:], rcond=None)[0]
    pole = np.log(complex(np.roots([1.0, -a, -b])[0])) * fps
    return abs(pole) / (2.0 * np.pi), -pole.real / abs(pole)


def size_of(points):
    return np.linalg.norm(np.ptp(np.reshape(points, (-1, 3)), axis=0))


def volumes(frames, triangles):
    """Of a closed mesh, on each frame."""
    a, b, c = np.moveaxis((frames - frames.mean(axis=1, keepdims=True))[:, triangles], 2, 0)
    return abs((np.cross(a, b) * c).sum(axis=(1, 2))) / 6.0


def is_inside(points, vertices, triangles):
    """By the solid angle that a closed mesh fills, as seen from each point."""
    inside = ((vertices.min(axis=0) <= points) & (points <= vertices.max(axis=0))).all(axis=1)
    a, b, c = np.moveaxis(vertices[triangles] - points[inside, None, None], 2, 0)
    la, lb, lc = (np.linalg.norm(each, axis=-1) for each in (a, b, c))
    across = la * lb * lc + (a * b).sum(-1) * lc + (b * c).sum(-1) * la + (c * a).sum(-1) * lb
    inside[inside] = abs(np.arctan2((np.cross(a, b) * c).sum(-1), across).sum(axis=1)) > np.pi
    return inside
