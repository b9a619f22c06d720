"""What happens to shells and rods while time is stopped: relaxation, sewing and dressing."""

import math
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ....arrays import Array
from ....model.source import Sample, Span
from ..assembly import Assembly
from ..implicit_step import Convergence
from . import constants
from .constants import FITTING_DT, MAX_RELAX_STEPS
from .stitch_guides import StitchGuides

if TYPE_CHECKING:  # A scene of FEM bodies alone need not compile its kernels.
    from .integrator import ExplicitIntegrator

_FITTING_DECAY = math.exp(-constants.FITTING_DRAG * FITTING_DT)


def relax(assembly: Assembly, integrator: "ExplicitIntegrator") -> None:
    """Step until nothing intersects or is overstretched, or until neither improves any more."""
    best, stalled = (math.inf, math.inf), 0
    for _ in range(MAX_RELAX_STEPS):
        intersections, strain = integrator.violations()
        stalled = 0 if intersections < best[0] or strain < 0.98 * best[1] else stalled + 1
        best = (min(intersections, best[0]), min(strain, best[1]))
        if not (intersections or strain) or stalled > constants.MAX_STALLED_STEPS:
            break
        with integrator.time_stopped():
            _step(assembly, integrator, constants.RELAX_DT)


def dress(
    assembly: Assembly,
    integrator: "ExplicitIntegrator",
    unposed: Sample,
    posed: Sample,
    gravity: Array,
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
    weights = _sew(assembly, integrator, gravity)
    relax(assembly, integrator)
    for body in assembly.explicit.values():
        body.first_stitches = None
    distance = max((abs(points - posed[key]).max() for key, points in unposed.items()), default=0.0)
    count = math.ceil(distance / (constants.DRESSING_SPEED * constants.DRESSING_DT))
    fractions = np.sin(np.linspace(0.0, math.pi / 2.0, min(count, MAX_RELAX_STEPS) + 1)) ** 2
    with integrator.time_stopped():
        for start, end in pairwise([*fractions, *[1.0] * constants.POSED_STEPS * bool(count)]):
            assembly.animate(end)
            _step(assembly, integrator, constants.DRESSING_DT, weights, (start, end))


def _sew(assembly: Assembly, integrator: "ExplicitIntegrator", gravity: Array) -> Array:
    """Close each garment without gravity, over the ones before it, and let it settle.

    Of two with the same layer, the lower goes first, so that a shirt hangs over trousers.
    Returns each node's acceleration by its weight, which is zero unless it was sewn.
    """
    contact, positions, bodies = assembly.contact, assembly.state.positions, assembly.explicit
    waiting = [index for index, body in bodies.items() if body.first_stitches is not None]
    waiting.sort(key=lambda at: (bodies[at].layer, positions[assembly.nodes[at], 2].mean()))
    weights, is_present = np.zeros_like(positions), contact.is_present.copy()
    for done, index in enumerate(waiting, start=1):
        is_waiting = np.isin(np.arange(len(is_present)), waiting[done:])
        contact.set_present(is_present & ~is_waiting, positions)
        with integrator.time_stopped():
            _close_seams(assembly, integrator, index, weights, gravity)
            weights[assembly.nodes[index]] = gravity
            for _ in range(math.ceil(constants.SETTLING_TIME / FITTING_DT)):
                _damped_step(assembly, integrator, weights)
    return weights


def _close_seams(
    assembly: Assembly, integrator: "ExplicitIntegrator", index: int, weights: Array, gravity: Array
) -> None:
    """Without friction, so that tight parts slip into place. Once closed, it slips down again."""
    body, guides, shut = assembly.explicit[index], _guides_for(assembly, index), 0.0
    assert body.first_stitches is not None
    own, ends, meshes = assembly.nodes[index], body.first_stitches.T, assembly.contact.meshes
    for time in np.arange(0.0, constants.MAX_SEWING_TIME, FITTING_DT):
        body.stitch_guides = [each.pairs(meshes.arrays.paths[0]) for each in guides]
        _damped_step(assembly, integrator, weights)
        spans = np.subtract(*assembly.state.positions[own][ends])
        longest, is_due = (
            np.linalg.norm(spans, axis=1).max(initial=0.0),
            time > constants.SEWING_TIME,
        )
        shut += FITTING_DT * bool(shut or (is_due and longest < body.element_size / 2.0))
        is_tight = is_due and longest > body.element_size
        weights[own] = gravity * (1.0 if shut else -constants.TIGHT_LIFT * is_tight)
        if shut > constants.SLIPPING_TIME:
            break
    body.stitch_guides = None


def _guides_for(assembly: Assembly, index: int) -> list[StitchGuides]:
    """One for each closed collider that a garment's panels reach."""
    contact, stitches = assembly.contact, assembly.explicit[index].first_stitches
    assert stitches is not None
    near = contact.mesh_indices[contact.are_within(np.array(0.0))]
    others = near[(near[:, 0] == index) & (near[:, 1] >= assembly.proxy_meshes.stop), 1].tolist()
    solids = (each for each in others if contact.meshes.all[each].outward)
    return [StitchGuides(contact.meshes, index, stitches, each) for each in solids]


def _damped_step(assembly: Assembly, integrator: "ExplicitIntegrator", weights: Array) -> None:
    _step(assembly, integrator, FITTING_DT, weights)
    integrator.scale_velocities(_FITTING_DECAY)


def _step(
    assembly: Assembly,
    integrator: "ExplicitIntegrator",
    dt: float,
    accelerations: Array | float = 0.0,
    fractions: tuple[float, float] = (0.0, 0.0),
) -> None:
    """A step without air, between two fractions of the span."""
    positions = assembly.state.positions
    integrator.step(dt, fractions, positions, None, np.zeros_like(positions) + accelerations, None)
    assembly.contact.validate()
    assembly.contact.advance(positions)
    integrator.finish(dt, Convergence.FAST)
