"""Building a ragdoll's links from its settings and the pose in which it is released."""

import numpy as np

from ...arrays import Array
from ...geometry.capsules import (
    capsule_gaps,
    capsule_moments,
    capsule_volumes,
    character_size,
    depths_in,
    moved_capsules,
)
from ...geometry.normals import unit_rows
from ...geometry.transforms import compose, determinants, transform_vectors
from ...model.ragdoll import Part, Ragdoll
from ...numerics.rotations import axes_of_rotation_vectors
from ...settings.ragdoll import PartSettings
from . import constants as const
from .mapping import BoneMapping, rigid_frames
from .slices import RagdollSlice

_TUNED = (
    "mass",
    "parent_frame",
    "child_frame",
    "half_range",
    "subtree_inertia",
    "friction",
    "damping",
)


def build(model: Ragdoll, mapping: BoneMapping, placement: Array, out: RagdollSlice) -> None:
    """Reset the records, and fill in all that stays the same during a fall.

    mapping: it holds the pose that the fall starts from. placement: (4, 3), the armature's.
    """
    links, ragdoll, parents = out.links, out.ragdoll, mapping.link_parents
    for records in (ragdoll, links, out.capsules):
        records[:] = np.zeros((), records.dtype)
    owners = np.repeat(np.arange(len(model.parts)), [len(part.capsules) for part in model.parts])
    own = np.concatenate([part.capsules for part in model.parts])
    rests = compose(placement, model.rests)
    size = character_size(moved_capsules(rests[owners], own))
    capsules = moved_capsules(mapping.offsets[owners], own)
    kept = _select_capsules(capsules, mapping.link_of[owners], mapping.is_link[owners], size)
    kept = kept[mapping.carriers[owners[kept]] >= 0]
    capsules, owners = capsules[kept], owners[kept]
    link_of, count, ends = mapping.link_of[owners], len(links), capsules[:, :6].reshape(-1, 2, 3)

    ragdoll["first"], ragdoll["stop"] = out.first_link, out.first_link + count
    ragdoll["size"], ragdoll["time_scale"] = size, np.sqrt(size / const.GRAVITY)
    counts = np.bincount(link_of, minlength=count)
    links["ragdoll"], links["stop"] = out.number, out.first_capsule + np.cumsum(counts)
    links["first"] = links["stop"] - counts
    links["parent"] = np.append(-1, out.first_link + parents[1:])
    links["anchor"][1:] = mapping.anchors
    out.capsules["local"][: len(kept)], out.capsules["radius"][: len(kept)] = ends, capsules[:, 6]
    links["extent"] = const.MIN_EXTENT * size
    np.maximum.at(links["extent"], link_of, np.linalg.norm(ends, axis=2).max(axis=1))
    np.maximum.at(links["extent"], parents[1:], np.linalg.norm(mapping.anchors, axis=1))

    _set_masses(model, mapping, capsules, owners, size, links)
    ragdoll["mass"], ragdoll["friction"] = links["mass"].sum(), model.settings.friction
    rests, parts = mapping.links_in(rests), [model.parts[bone] for bone in mapping.links]
    frames = rigid_frames(rests)
    _set_joints(parts, rests, frames, parents, links)
    _set_joint_resistance(model, frames, parents, size, links)

    collides = np.array([part.settings.self_collision for part in parts])
    volume_ratios = abs(determinants(mapping.offsets[mapping.links]) / determinants(rests))
    collides &= volume_ratios > const.MIN_VOLUME_RATIO
    pairs = collides[:, None] & collides
    # Links that overlap at rest, or that are joined, would only fight their joints' limits.
    one, other = np.nonzero(capsule_gaps(moved_capsules(frames[link_of], capsules)) < 0.0)
    pairs[link_of[one], link_of[other]] = pairs[parents[1:], np.arange(1, count)] = False
    out.link_filter[:, :count] = pairs


def tune(model: Ragdoll, mapping: BoneMapping, placement: Array, own: RagdollSlice) -> None:
    """Take other settings during a fall. The links keep their centres and their velocities."""
    names = ("ragdoll", "links", "capsules", "link_filter")
    new = own._replace(**{name: getattr(own, name).copy() for name in names})
    build(model, mapping, placement, new)
    links, ratios = own.links, new.links["mass"] / own.links["mass"]
    links["moments"] *= ratios[:, None, None]
    for name in ("momentum", "angular_momentum"):
        links[name] *= ratios[:, None]
    for name in _TUNED:
        links[name] = new.links[name]
    for name in ("mass", "friction"):
        own.ragdoll[name] = new.ragdoll[name]
    own.link_filter[:] = new.link_filter
    own.wake()


def _select_capsules(capsules: Array, link_of: Array, is_own: Array, size: float) -> Array:
    """The indices of each link's own capsules, and of its riders' that stick out of those.

    They are sorted by link. is_own: whether each capsule's bone is itself a link.
    """
    kept = is_own.copy()
    ends, radii = capsules[:, :6].reshape(-1, 3), np.repeat(capsules[:, 6], 2)
    is_inside = radii[:, None] - depths_in(capsules, ends) < const.RIDER_TOLERANCE * size
    is_inside &= np.repeat(link_of, 2)[:, None] == link_of
    while len(outside := np.flatnonzero(~is_inside[:, kept].any(axis=1))):
        arms = np.linalg.norm(ends[outside], axis=1) + radii[outside]
        kept[outside[arms.argmax()] // 2] = True
    return np.flatnonzero(kept)[np.argsort(link_of[kept], kind="stable")]


def _set_masses(
    model: Ragdoll, mapping: BoneMapping, capsules: Array, owners: Array, size: float, links: Array
) -> None:
    """Set each link's mass, centre and second moments. owners: the bone of each capsule."""
    link_of, count = mapping.link_of[owners], len(links)
    densities, given = np.array([(p.settings.density, p.settings.mass) for p in model.parts]).T
    volumes = capsule_volumes(capsules)
    fractions = volumes / np.maximum(np.bincount(owners, volumes)[owners], 1e-300)
    masses = np.where(given[owners] > 0.0, given[owners] * fractions, densities[owners] * volumes)
    masses += 1e-9 * (masses.sum() or size**3)  # A link of weightless capsules still has a centre.

    totals = np.maximum(np.bincount(link_of, masses, count), 1e-300)
    weights = (link_of == np.arange(count)[:, None]) * masses / totals[:, None]
    middles = (capsules[:, :3] + capsules[:, 3:6]) / 2.0
    links["local_centre"] = np.einsum("lc,ci->li", weights, middles)
    arms = middles - links["local_centre"][link_of]
    about_centre = capsule_moments(capsules) + arms[:, :, None] * arms[:, None]
    moments = np.einsum("lc,cij->lij", weights, about_centre)
    moments += 0.5 * (const.MIN_GYRATION_RADIUS * size) ** 2 * np.eye(3)
    totals = np.maximum(totals, given[mapping.links])
    totals = np.maximum(totals, const.MIN_MASS_FRACTION * totals.sum())
    links["mass"] = totals * (model.settings.mass / totals.sum() or 1.0)
    links["moments"] = links["mass"][:, None, None] * moments


def limits_of(part: PartSettings) -> Array:
    """(3, 2): the least and greatest bend, twist and side, in radians."""
    twist, side = (part.twist_min, part.twist_max), (part.side_min, part.side_max)
    if part.joint == "HINGE":
        twist = side = (-const.HINGE_PLAY, const.HINGE_PLAY)
    return np.sort([(part.bend_min, part.bend_max), twist, side])


def _set_joints(
    parts: list[Part], rests: Array, frames: Array, parents: Array, links: Array
) -> None:
    """Set each joint's frames and range. rests: the links at rest. frames: those, made rigid."""
    along = unit_rows(
        transform_vectors(rests, np.array([part.settings.direction for part in parts]))
    )
    toward = transform_vectors(rests, np.array([part.settings.bend_toward for part in parts]))
    joints = rigid_frames(np.stack([np.cross(along, toward), along, toward, toward], axis=1))[:, :3]
    limits = np.array([limits_of(part.settings) for part in parts])
    limits[determinants(rests) < 0.0, 1:] *= -1.0  # A mirror reverses twist and side.
    middles = limits.mean(axis=2)
    # Angles are measured from the middle of the range, which is furthest from the singular swing.
    swings, twists = middles * (1.0, 0.0, 1.0), middles * (0.0, 1.0, 0.0)
    to_parents, to_links = frames[parents, :3].swapaxes(1, 2), frames[:, :3].swapaxes(1, 2)
    links["parent_frame"] = axes_of_rotation_vectors(swings) @ joints @ to_parents
    links["child_frame"] = axes_of_rotation_vectors(-twists) @ joints @ to_links
    links["half_range"] = abs(limits[:, :, 1] - middles)


def _set_joint_resistance(
    model: Ragdoll, frames: Array, parents: Array, size: float, links: Array
) -> None:
    """Scale each joint's friction and damping to the pendulum that hangs from it.

    With I that pendulum's inertia, and t the torque of its weight when it is held level, friction
    is a fraction of t, and damping is a ratio of the critical 2 sqrt(I t).
    """
    below = np.eye(len(links), dtype=bool)
    for link in range(len(links) - 1, 0, -1):
        below[parents[link]] |= below[link]
    centres = transform_vectors(frames, links["local_centre"]) + frames[:, 3]
    arms = np.linalg.norm(centres - frames[:, None, 3], axis=2)
    own = np.einsum("lii->l", links["moments"])
    links["subtree_inertia"] = inertias = (below * (links["mass"] * arms**2 + own)).sum(axis=1)
    levers = np.maximum(arms, const.MIN_EXTENT * size)
    torques = const.GRAVITY * (below * links["mass"] * levers).sum(axis=1)
    links["friction"] = model.settings.joint_friction * torques
    links["damping"] = 2.0 * model.settings.damping * np.sqrt(inertias * torques)
