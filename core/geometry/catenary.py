"""How a chain of straight segments hangs, exactly. It is plain numpy, as the viewport draws it.

Each segment lies along its tension. That has one horizontal part, H, all along the chain, and a
vertical part, V + w, that grows by the weight of each node. So the two ends are `span` apart at
the minimum of a convex function of two numbers:

    sum(length * |(H, V + w)|) - span . (H, V)
"""

import numpy as np

from ..arrays import Array, Floats, Points

_PRECISION = 1e-12  # As a share of the length.
_TAUT = 1e-9


def hanging(ends: Points, is_held: Array, lengths: Floats, gravity: Array) -> Points:
    """The nodes of a chain of even weight, of which at least one end is held."""
    strength = np.linalg.norm(gravity)
    up = -gravity / strength if strength else np.array([0.0, 0.0, 1.0])
    arcs = np.append(0.0, np.cumsum(lengths))[:, None]
    if not is_held[1]:
        return ends[0] - arcs * up
    if not is_held[0]:
        return ends[1] - (arcs[-1] - arcs) * up

    total, span = float(arcs[-1, 0]), ends[1] - ends[0]
    if np.linalg.norm(span) > (1.0 - _TAUT) * total or len(lengths) == 1:
        return ends[0] + arcs / total * span
    rise = float(span @ up)
    level = span - rise * up
    run = float(np.linalg.norm(level))
    if run < _TAUT * total:  # Any plane will do.
        level = np.cross(up, np.eye(3)[abs(up).argmin()])
    legs = _legs(lengths / total, run / total, rise / total)
    points = np.cumsum(legs.T, axis=0) @ (total * np.array([level / np.linalg.norm(level), up]))
    points = ends[0] + np.concatenate([np.zeros((1, 3)), points])
    return points + arcs / total * (ends[1] - points[-1])


def _legs(lengths: Floats, run: float, rise: float) -> Array:
    """(2, n): how far each segment goes along and up, for a chain of length 1."""
    weights = np.cumsum(lengths) - lengths / 2.0
    # With no horizontal tension, the chain goes straight down and straight up again.
    rises = rise - (1.0 - 2.0 * weights)
    fold = int(np.argmin(abs(rises) - lengths))
    if np.hypot(run, rises[fold]) <= lengths[fold]:
        return _folded(lengths, fold, run, rises[fold])

    def cost(pull: Array) -> float:
        return (lengths * np.hypot(pull[0], pull[1] + weights)).sum() - pull @ (run, rise)

    # From the smooth catenary, for which sinh(z) / z = ratio.
    ratio = np.sqrt(1.0 - rise**2) / run
    z = np.sqrt(6.0 * (ratio - 1.0)) if ratio < 2.0 else np.log(2.0 * ratio * np.log(4.0 * ratio))
    pull = np.array([0.5 * run / z, 0.5 * (rise / np.tanh(z) - 1.0)])
    for _ in range(100):
        tensions = np.hypot(pull[0], pull[1] + weights)
        along, upward = pull[0] / tensions, (pull[1] + weights) / tensions
        legs = lengths * np.array([along, upward])
        miss = legs.sum(axis=1) - (run, rise)
        if abs(miss).max() < _PRECISION:
            break
        a, b, c = (lengths / tensions * [upward**2, along * upward, along**2]).sum(axis=1)
        step = np.array([[c, b], [b, a]]) @ miss / max(a * c - b * b, 1e-15 * a * c)
        step *= min(1.0, 0.9 * pull[0] / max(step[0], 1e-300))
        limit = cost(pull) + 1e-14 * (1.0 + abs(pull).max())
        while cost(pull - step) > limit:
            step /= 2.0
        pull = pull - step
    return legs


def _folded(lengths: Floats, fold: int, run: float, fold_rise: float) -> Array:
    """One segment props the two sides apart. They lean together, by less than its length."""
    width = np.sqrt(max(lengths[fold] ** 2 - fold_rise**2, 0.0))
    lean = np.clip((run - width) / (1.0 - lengths[fold]), -1.0, 1.0)
    sides = np.sign(np.arange(len(lengths)) - fold)
    legs = lengths * np.array([np.full(len(lengths), lean), sides * np.sqrt(1.0 - lean**2)])
    legs[:, fold] = width, fold_rise
    return legs
