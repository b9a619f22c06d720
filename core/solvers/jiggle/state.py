"""The arrays that the jiggle kernels work on."""

from typing import NamedTuple

from ...arrays import CountTable, FlagTable, Floats
from ...collision.capsule import MeshContacts
from ...jit import inline
from .bone import Bones
from .constraints import Constraints
from .contacts import Contacts
from .pairs import (
    Pairs,
)
from .segments import Segments


class JiggleState(NamedTuple):
    """The bones of one rig, island after island, and their scratch."""

    bones: Bones
    segments: Segments
    pairs: Pairs
    starts: CountTable  # See `Islands`.
    collider_filter: FlagTable  # (bones, colliders): true for the pairs that collide.
    densities: Floats  # For each collider, in kg/m³ if it is a liquid, and else 0.
    contacts: Contacts
    constraints: Constraints  # Scratch.
    is_near: FlagTable  # Scratch, on each chain's root: the colliders in its reach in this frame.
    mesh_contacts: MeshContacts  # Scratch.


class Island(NamedTuple):
    """One island's part of the state's arrays."""

    bones: Bones
    segments: Segments
    pairs: Pairs
    collider_filter: FlagTable
    contacts: Contacts
    is_near: FlagTable


@inline
def island_of(state: JiggleState, number: int) -> Island:
    start, stop = state.starts[number], state.starts[number + 1]
    return Island(
        state.bones[start[0] : stop[0]],
        state.segments[start[1] : stop[1]],
        state.pairs[start[2] : stop[2]],
        state.collider_filter[start[0] : stop[0]],
        state.contacts[start[0] : stop[0]],
        state.is_near[start[0] : stop[0]],
    )
