"""Building guides as rods that bear their own weight, and finding the substep they allow."""

import numpy as np

from ....arrays import Array, Block, Points, Record, Table
from ....jit import double, inline, kernel
from ....numerics.batches import batched
from ....numerics.quaternions import (
    Quat,
    axes_of,
    conjugate,
    load_quat,
    normalised,
    product,
    store_quat,
)
from ....numerics.vectors import (
    ZERO,
    Vec,
    add_scaled,
    apply,
    cross,
    dot,
    load,
    load_mat,
    rotation_vector_between,
    scale,
    store,
    sub,
    unit,
)
from ....settings.timing import EARTH_GRAVITY
from ..explicit.rods import ROD, Rods
from . import constants


def build_rods(
    guides: Array, masses: Array, rigidities: Array, twist: float, gravity: Array
) -> tuple[Array, float]:
    """The batches, and their substep in seconds.

    guides: (count, points, 3). masses: (count, points). gravity: (count, 3).
    rigidities: (count, points - 1), at the joint where each segment starts, in N m^2.
    """
    count, width = masses.shape
    edges = np.diff(guides, axis=1)
    lengths, masses = np.maximum(np.linalg.norm(edges, axis=2), 1e-9), masses[:, 1:]
    longest = np.broadcast_to(lengths.max(axis=1, keepdims=True), lengths.shape)
    loads = _sum_to_tip(masses)[..., None] * gravity[:, None]
    preloads = _sum_to_tip(np.cross(edges, loads))
    # The moment per radian with which gravity would topple what stands above each joint.
    toppling = np.maximum(_sum_to_tip(-(edges * loads).sum(axis=2)), 0.0)
    moments = np.linalg.norm(preloads, axis=2) + toppling
    # A joint turns the segments on both of its sides, so none may be lighter than its neighbour.
    bending, inertias = rigidities / lengths, masses[:, :1] * longest**2
    bending[:, 0] *= 2.0  # At the root only half a segment bends.
    bending = np.maximum(bending, constants.MIN_SUPPORT_RATIO * (width - 1) * moments)

    fall_speeds = np.sqrt(-EARTH_GRAVITY[2] * lengths.sum(axis=1, keepdims=True))
    for_springs = constants.SPRING_PHASE * lengths / (constants.SOUND_SPEED_RATIO * fall_speeds)
    for_joints = np.sqrt(inertias / (constants.JOINT_STABILITY * bending + 1e-300))
    typical = np.quantile(np.minimum(for_springs, for_joints), constants.SUBSTEP_QUANTILE)
    dt = float(np.clip(typical, *constants.SUBSTEP_RANGE))
    springs = masses * (constants.SPRING_PHASE / dt) ** 2

    def with_roots(column: Array | float, root: object = 0.0) -> Array:
        """A value for each segment, in the order of the batches, with a root before each guide."""
        column = np.broadcast_to(column, (count, width - 1, *np.shape(column)[2:]))
        filled = np.zeros((-(-count // 4) * 4, width, *column.shape[2:]))
        filled[:count, 0], filled[:count, 1:] = root, column
        lanes = filled.reshape(-1, 4, *filled.shape[1:]).swapaxes(1, 2)
        return lanes.reshape(-1, *column.shape[2:])

    nodes, identity = np.arange(count * width).reshape(count, width), np.eye(4)[0]
    offsets = loads / springs[..., None]
    rods = batched(
        ROD,
        nodes=with_roots(np.stack([nodes[:, :-1], nodes[:, 1:]], axis=-1)),
        orientation=with_roots(identity[None, None], identity),
        slack=with_roots(edges - offsets),
        offset=with_roots(offsets),
        spring=with_roots(springs),
        damping_time=with_roots(constants.DAMPING_TIME * dt),
        tangent=with_roots(edges / lengths[..., None]),
        preload=with_roots(preloads),
        bending=with_roots(np.minimum(bending, inertias / (constants.JOINT_STABILITY * dt**2))),
        twist_loss=with_roots(1.0 - twist),
        inverse_inertia=with_roots(2.0 / inertias),
    )
    return rods, dt


def orientations_of(rods: Array, count: int, width: int) -> Array:
    """(count, width - 1, 4): each segment's quaternion, for `count` guides of `width` points."""
    orientations = rods["orientation"].reshape(-1, width, 4, 4).transpose(0, 3, 1, 2)
    return orientations.reshape(-1, width, 4)[:count, 1:].astype(np.float64)


def _sum_to_tip(values: Array) -> Array:
    return np.cumsum(values[:, ::-1], axis=1)[:, ::-1]


@inline
def _orientation(rod: Record, lane: int) -> Quat:
    q = rod.orientation[:, lane]
    return double(q[0]), double(q[1]), double(q[2]), double(q[3])


@inline
def _vector(field: Array, lane: int) -> Vec:
    return double(field[0, lane]), double(field[1, lane]), double(field[2, lane])


@inline
def swung(orientation: Quat, tangent: Vec, edge: Vec, padding: float) -> Quat:
    """A rod's orientation, followed by the least rotation that lays its tangent along an edge.

    padding: a length along its present direction that is added to the edge. See `Guides.paddings`.
    """
    start = unit(apply(axes_of(orientation), tangent), ZERO)
    end = unit(add_scaled(edge, start, padding), ZERO)
    x, y, z = cross(start, end)
    return normalised(product((1.0 + dot(start, end), x, y, z), orientation))


@kernel
def steer_roots(rods: Rods, width: int, axes: Block, dt: float) -> None:
    """Give each root the angular velocity that takes it to its `axes` in a time dt."""
    for guide in range(len(axes)):
        root, lane = rods[(guide >> 2) * width], guide & 3
        rotation = rotation_vector_between(axes_of(_orientation(root, lane)), load_mat(axes[guide]))
        store(root.angular_velocity[:, lane], scale(rotation, 1.0 / dt))


@kernel
def place_rods(rods: Rods, width: int, roots: Table, nodes: Points, paddings: Table) -> None:
    """Bring the rods to rest on nodes that have been moved without them.

    Each guide turns as a whole until its root has its quaternion in `roots`. Each segment then
    swings onto its edge.
    """
    for guide in range(len(roots)):
        first, lane = (guide >> 2) * width, guide & 3
        goal = load_quat(roots[guide])
        turn = product(goal, conjugate(_orientation(rods[first], lane)))
        store_quat(rods[first].orientation[:, lane], goal)
        for index in range(1, width):
            rod, node = rods[first + index], guide * width + index
            edge = sub(load(nodes[node]), load(nodes[node - 1]))
            turned = product(turn, _orientation(rod, lane))
            orientation = swung(
                turned, _vector(rod.tangent, lane), edge, paddings[guide, index - 1]
            )
            slack = apply(axes_of(orientation), _vector(rod.slack, lane))
            store_quat(rod.orientation[:, lane], orientation)
            store(rod.offset[:, lane], sub(edge, slack))
            store(rod.angular_velocity[:, lane], ZERO)
