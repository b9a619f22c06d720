"""Relaxation with time stopped, which resolves initial intersections and overstretched edges."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ....model.source import Sample, Span
from ..assembly import Assembly
from .constants import DRESSING_STEP, MAX_RELAX_STEPS, MAX_STALLED_STEPS, RELAX_DT

if TYPE_CHECKING:  # A scene of FEM bodies alone need not compile its kernels.
    from .integrator import ExplicitIntegrator


def relax(assembly: Assembly, integrator: "ExplicitIntegrator") -> None:
    """Step until nothing intersects or is overstretched, or until neither improves any more."""
    best, stalled = (math.inf, math.inf), 0
    for _ in range(MAX_RELAX_STEPS):
        intersections, strain = integrator.violations()
        stalled = 0 if intersections < best[0] or strain < 0.98 * best[1] else stalled + 1
        best = (min(intersections, best[0]), min(strain, best[1]))
        if not (intersections or strain) or stalled > MAX_STALLED_STEPS:
            break
        _step(assembly, integrator, 0.0, 0.0)


def dress(
    assembly: Assembly, integrator: "ExplicitIntegrator", unposed: Sample, posed: Sample
) -> None:
    """Put garments on in the rest pose, where they fit, and then move their wearers into the pose.

    Afterwards the assembly must read its span again.
    """
    span, positions = Span([{**posed, **unposed}, posed], 0, 0.0, 1.0), assembly.state.positions
    assembly.override_colliders(span)
    for index, body in assembly.explicit.items():
        body.read(span)
        positions[assembly.nodes[index]] = body.nodes_at(0.0)
    assembly.animate(0.0)
    for mesh_pair in assembly.contact.mesh_pairs:
        mesh_pair.clear()
    assembly.contact.teleport(positions)
    relax(assembly, integrator)
    distance = max(abs(points - posed[channel]).max() for channel, points in unposed.items())
    edge = min(body.element_size for body in assembly.explicit.values())
    count = min(math.ceil(distance / (DRESSING_STEP * edge)) + 1, MAX_RELAX_STEPS)
    for done in range(count):
        assembly.animate((done + 1) / count)
        _step(assembly, integrator, done / count, (done + 1) / count)


def _step(assembly: Assembly, integrator: "ExplicitIntegrator", start: float, end: float) -> None:
    """A step without velocity, gravity or air, between two fractions of the span."""
    positions = assembly.state.positions
    integrator.step(RELAX_DT, (start, end), positions, None, np.zeros_like(positions), None)
    assembly.contact.validate()
    assembly.contact.advance(positions)
