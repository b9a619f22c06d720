"""The parameters of each group of contacts, and how shells and rods get free of a snag."""

from collections.abc import Iterator

import numpy as np

from ....arrays import Floats
from ....collision.contact.mesh_pair import MeshPair
from ....collision.contact.proximity_pairs import ProximityPairs
from ..assembly import Assembly
from .constants import (
    BODY_SLIP_OVERSTRETCH,
    DEPENETRATION_ACCELERATION,
    DEPENETRATION_SPEED,
    GUIDE_SPEED,
    PINCH_ACCELERATION,
    SEPARATION_SPEED,
    UNSNAG_OVERSTRETCH,
)
from .plane_contacts import PlaneParameters
from .substeps import SubstepSchedule


def contact_groups(
    assembly: Assembly, overstretch: Floats, schedule: SubstepSchedule
) -> list[tuple[MeshPair, PlaneParameters]]:
    """Each near mesh pair that has a shell or a rod, with the parameters of its contacts."""
    groups, driven = [], assembly.contact.with_moving_colliders()
    sewn = {at for at, body in assembly.explicit.items() if body.stitch_guides is not None}
    for mesh_pair in (each for each in assembly.contact.near if each.is_codim):
        friction, pinch_depth = mesh_pair.friction, np.inf
        if mesh_pair in driven:
            worst = overstretch[assembly.nodes[mesh_pair.first]].max()
            friction = float(np.interp(worst, BODY_SLIP_OVERSTRETCH, (friction, 0.0)))
            pinch_depth = PINCH_ACCELERATION * schedule.dt**2
        if not sewn.isdisjoint(mesh_pair.bodies):  # Its seams must draw it into place.
            friction = 0.0
        opening = SEPARATION_SPEED * mesh_pair.gap * schedule.substeps * schedule.dt
        groups.append((mesh_pair, PlaneParameters(friction, opening, pinch_depth=pinch_depth)))
    return groups


def depenetration_groups(
    assembly: Assembly, schedule: SubstepSchedule
) -> Iterator[tuple[ProximityPairs, PlaneParameters]]:
    """The pairs that push meshes and open stitches out of what they intersect, without friction."""
    time, max_depth = schedule.substeps * schedule.dt, DEPENETRATION_ACCELERATION * schedule.dt**2
    for each in assembly.codim_intersections:
        parameters = PlaneParameters(0.0, DEPENETRATION_SPEED * each.edge_length * time, max_depth)
        yield each.depenetration_pairs(assembly.contact.meshes), parameters
    for body in assembly.explicit.values():
        for pairs in body.stitch_guides or ():
            yield pairs, PlaneParameters(0.0, GUIDE_SPEED * time)


def is_worn_close(assembly: Assembly, is_running: bool) -> bool:
    """Whether a garment rests broadly on a wearer that moves or puts it on."""
    contact, bodies = assembly.contact, assembly.explicit
    pairs = contact.with_moving_colliders() if is_running else contact.near
    return any(e.is_broad and len(e.bodies) == 1 and bodies[e.first].is_garment for e in pairs)


def unsnag(assembly: Assembly, overstretch: Floats) -> None:
    """Switch off the contact of badly overstretched nodes with moving colliders, for one step."""
    meshes = assembly.contact.meshes
    for each in assembly.contact.with_moving_colliders():
        limit = UNSNAG_OVERSTRETCH[each.is_intersecting]
        if len(snagged := np.flatnonzero(overstretch[assembly.nodes[each.first]] > limit)):
            each.disable_points(meshes, snagged + meshes.ranges[each.first].start)
