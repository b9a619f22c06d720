"""Starting each step from the forces of the last, so that a body at rest needs few sweeps."""

import math

from ...arrays import Array, Record
from ...jit import inline
from ...numerics.vectors import (
    ZERO,
    add_scaled,
    apply,
    dot,
    load,
    load_mat,
    norm,
    scale,
    store,
    sub,
    unit,
)
from .records import AWAKE, CONTACT, LIMIT, REMEMBERED, Bodies, Island

_SAME_CONTACT = 0.4  # As a share of the axis.
_HEAVIEST = 30.0  # In weights. More than this is a blow, and is not expected again.


@inline
def recall(bodies: Bodies, island: Island, count: int) -> None:
    dolls, links, capsules = bodies.dolls, bodies.links, bodies.capsules
    for block in island.blocks[:count]:
        if block.kind == CONTACT:
            link, other = links[block.links[0]], links[max(block.links[1], 0)]
            _recall_contact(
                block,
                link,
                other,
                capsules[block.capsule],
                bodies.memories[block.capsule],
                dolls[link.doll],
            )


@inline
def remember(bodies: Bodies, island: Island, count: int) -> None:
    dolls, links, capsules = bodies.dolls, bodies.links, bodies.capsules
    for member in island.members:
        doll = dolls[member]
        for index in range(
            links[doll.first].first, links[doll.stop - 1].stop if doll.state == AWAKE else 0
        ):
            capsules[index].remembered = 0
    for block in island.blocks[:count]:
        link = links[block.links[0]]
        doll = dolls[link.doll]
        impulse = load(block.impulse)
        heaviest = _HEAVIEST * doll.mass * doll.size / doll.beat**2 * block.lever
        gain = min(1.0 / doll.kick, heaviest / (norm(impulse) + 1e-300))
        if block.kind == CONTACT:
            _remember_contact(block, capsules[block.capsule], bodies.memories[block.capsule], gain)
        else:
            store(link.limit_force if block.kind == LIMIT else link.pin_force, scale(impulse, gain))


@inline
def _recall_contact(
    block: Record, link: Record, other: Record, capsule: Record, memories: Array, doll: Record
) -> None:
    """Start a contact from the forces that it had in the last step."""
    force = torque = ZERO
    nearest, slot = _SAME_CONTACT, -1
    for index in range(capsule.remembered):
        memory = memories[index]
        facing = dot(load(memory.force), load(block.directions[0]))
        is_same = memory.other == block.other and facing > 0.5 * norm(load(memory.force))
        if is_same and abs(memory.along - block.along) < nearest:
            nearest, slot = abs(memory.along - block.along), index
    if slot >= 0:
        force, torque = load(memories[slot].force), load(memories[slot].torque)
        memories[slot].along = math.inf  # Each is used once.
    for lane in range(3):
        block.impulse[lane] = doll.kick * dot(force, load(block.directions[lane]))

    # One axis of rolling is enough, if it turns toward where it is needed.
    spin = load(link.spin) if block.links[1] < 0 else sub(load(link.spin), load(other.spin))
    axis = unit(add_scaled(scale(torque, doll.kick), spin, -link.mass * capsule.radius**2), ZERO)
    store(block.directions[3], axis)
    block.impulse[3] = doll.kick * dot(torque, axis)


@inline
def _remember_contact(block: Record, capsule: Record, memories: Array, gain: float) -> None:
    """gain: from impulse to force."""
    if block.impulse[0] > 0.0 and capsule.remembered < REMEMBERED:
        memory = memories[capsule.remembered]
        capsule.remembered += 1
        memory.other, memory.along = block.other, block.along
        store(memory.force, scale(apply(load_mat(block.directions), load(block.impulse)), gain))
        store(memory.torque, scale(load(block.directions[3]), gain * block.impulse[3]))
