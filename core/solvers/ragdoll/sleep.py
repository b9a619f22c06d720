"""Settling, which adds friction to a ragdoll that has come to rest, and sleep."""

from ...arrays import Record
from ...jit import inline
from ...numerics.vectors import ZERO, load, load_mat, norm, store, store_mat, sub
from . import constants as const
from .records import ASLEEP, AWAKE, Links


@inline
def wake(ragdoll: Record) -> None:
    ragdoll.state, ragdoll.sleep_timer = AWAKE, 0.0


@inline
def update_sleep(ragdoll: Record, links: Links, dt: float) -> None:
    """Advance the timers by one step, and fall asleep if no link has moved for a while."""
    size, time_scale, timer = ragdoll.size, ragdoll.time_scale, ragdoll.rest_timer
    is_resting = ragdoll.is_touching and ragdoll.speed < const.REST_SPEED * size / time_scale
    timer = timer + dt if is_resting else max(timer - dt, 0.0)
    ragdoll.rest_timer = min(timer, (1.0 + const.MAX_SETTLING) * const.SETTLING_TIME * time_scale)
    ragdoll.settling = max(ragdoll.rest_timer / (const.SETTLING_TIME * time_scale) - 1.0, 0.0)

    own, drift = links[ragdoll.first : ragdoll.stop], 0.0
    for link in own:
        now, then = load_mat(link.orientation), load_mat(link.sleep_orientation)
        angle = max(norm(sub(now[0], then[0])), norm(sub(now[1], then[1])))
        shift = norm(sub(load(link.pivot), load(link.sleep_pivot)))
        drift = max(drift, shift + angle * link.extent)
    ragdoll.sleep_timer += dt
    if drift > const.SLEEP_DISTANCE * size or not ragdoll.is_touching:
        ragdoll.sleep_timer = 0.0
        for link in own:
            store_mat(link.sleep_orientation, load_mat(link.orientation))
            store(link.sleep_pivot, load(link.pivot))
    elif ragdoll.sleep_timer > const.TIME_TO_SLEEP * time_scale:
        ragdoll.state, ragdoll.speed, ragdoll.disturbance = ASLEEP, 0.0, 0.0
        for link in own:
            for row in (link.angular_velocity, link.velocity, link.momentum, link.angular_momentum):
                store(row, ZERO)
