"""Warm starting: each step begins with the forces of the last, so rest takes few iterations.

Forces are cached, not impulses, because the length of the step varies.
"""

import math

from ...arrays import Record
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
from .articulation import relative_angular_velocity
from .constants import (
    MATCH_FRACTION,
    MAX_CACHED_CONTACTS,
    MAX_CACHED_FORCE,
    MAX_CACHED_LOAD,
    MAX_CACHED_PROXY_FORCE,
)
from .proxies import velocities_of
from .records import AWAKE, CONTACT, LIMIT, Proxies, RagdollIsland, RagdollState


@inline
def warm_start_contact(state: RagdollState, proxies: Proxies, block: Record) -> None:
    """Give a contact the impulses of the nearest cached one with the same partner and direction."""
    link, capsule = state.links[block.links[0]], state.capsules[block.capsule]
    cache, dt = state.contact_cache[block.capsule], state.ragdolls[link.ragdoll].force_dt
    force = torque = ZERO
    nearest, match = MATCH_FRACTION, -1
    for index, cached in enumerate(cache[: capsule.cached_count]):
        normal_force = dot(load(cached.force), load(block.directions[0]))
        is_same = cached.other == block.other and normal_force > 0.5 * norm(load(cached.force))
        if is_same and abs(cached.along - block.along) < nearest:
            nearest, match = abs(cached.along - block.along), index
    if match >= 0:
        force, torque = load(cache[match].force), load(cache[match].torque)
        cache[match].along = math.inf  # No other contact may use it again.
    for lane in range(3):
        block.impulse[lane] = dt * dot(force, load(block.directions[lane]))

    # One lane resists all rolling, since its axis follows the torque that would stop the roll.
    w = relative_angular_velocity(state.links, link, block.links[1])
    if block.proxies[1] >= 0:
        w = sub(w, velocities_of(proxies[block.proxies[1]], 1.0)[1])
    axis = unit(add_scaled(scale(torque, dt), w, -link.mass * capsule.radius**2), ZERO)
    store(block.directions[3], axis)
    block.impulse[3] = dt * dot(torque, axis)


@inline
def cache_forces(state: RagdollState, island: RagdollIsland, count: int) -> None:
    """Keep the forces of the solved blocks for the next step."""
    ragdolls, links, capsules = state.ragdolls, state.links, state.capsules
    proxies, carried = island.proxies, 0.0
    for index in proxies.active:
        carried += MAX_CACHED_LOAD * norm(load(proxies.records[index].load[0]))
    for member in island.members:
        ragdoll = ragdolls[member]
        if ragdoll.state == AWAKE or len(proxies.active):
            for capsule in capsules[links[ragdoll.first].first : links[ragdoll.stop - 1].stop]:
                capsule.cached_count = 0
    for block in island.blocks[:count]:
        link, impulse = links[block.links[0]], load(block.impulse)
        ragdoll = ragdolls[block.ragdolls[0]]
        limit = MAX_CACHED_FORCE * ragdoll.mass * ragdoll.size / ragdoll.time_scale**2
        if max(block.proxies[0], block.proxies[1]) >= 0:
            limit *= MAX_CACHED_PROXY_FORCE / MAX_CACHED_FORCE
        limit += carried
        to_force = min(1.0 / ragdoll.force_dt, limit * block.lever / (norm(impulse) + 1e-300))
        if block.links[0] < 0:
            force = apply(load_mat(block.directions), impulse)
            store(proxies.pivots[block.capsule].force, scale(force, to_force))
        elif block.kind != CONTACT:
            kept = link.limit_force if block.kind == LIMIT else link.pin_force
            store(kept, scale(impulse, to_force))
        elif impulse[0] > 0.0 and capsules[block.capsule].cached_count < MAX_CACHED_CONTACTS:
            cached = state.contact_cache[block.capsule, capsules[block.capsule].cached_count]
            capsules[block.capsule].cached_count += 1
            cached.other, cached.along = block.other, block.along
            store(cached.force, scale(apply(load_mat(block.directions), impulse), to_force))
            store(cached.torque, scale(load(block.directions[3]), to_force * block.impulse[3]))
