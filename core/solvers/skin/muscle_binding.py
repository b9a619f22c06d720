"""Which skin each muscle may push, and in which direction. This is decided in the rest pose."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...arrays import Flags, Floats, Indices, Points, Triangles
from ...geometry.surface_paths import propagate_max
from ...jit import always_inline, kernel
from ...model.tracks import Note
from ...numerics.graphs import lists_of
from ...numerics.sparse import CsrMatrix
from ...numerics.vectors import (
    TINY,
    ZERO,
    Mat,
    Vec,
    apply,
    cross,
    load,
    norm,
    scale,
    solve,
    store,
    sub,
    unit,
)
from .constants import BINDING_REACH, DIRECTION_STEPS
from .mesh import SkinMesh
from .thickness import RestRayCaster, thickness_of


class MuscleBindings(NamedTuple):
    """Pairs of a node and a muscle that may push it, sorted by node.

    Each has a ray: the node's normal at rest, which one triangle of the muscle carries along. If
    the posed normals were used instead, the two sides of a crease would be pushed through each
    other.
    """

    starts: Indices  # (nodes + 1,). Node i has the bindings starts[i]:starts[i + 1].
    parts: Indices  # The muscle's index among the colliders.
    weights: Floats  # From 0 to 1. It fades with the distance from the skin over the muscle.
    anchors: Triangles  # The triangle that carries the ray, as indices of the colliders' points.
    rays: Points  # In the anchor's `_basis`. Zero for a node that must not be lifted.
    groups: Indices  # Rays of one muscle that point about the same way have the same number.


def bind_muscles(
    mesh: SkinMesh, rests: Mapping[str, Points], normals: Points, lengths: CsrMatrix, limit: float
) -> MuscleBindings:
    """Bind each muscle to the skin that covers it at rest, and to the skin near that.

    rests: each muscle's points in the rest pose, by its name.
    normals: (nodes, 3), the smoothed normals of the skin at rest.
    lengths: the length of each edge of the skin.
    limit: the layer's Max Distance, in metres.
    """
    colliders = mesh.colliders
    parts = [colliders.names.index(name) for name in rests]
    surfaces = [colliders.all[part] for part in parts]
    casters = [RestRayCaster(mesh, rests[each.name], each.triangles) for each in surfaces]
    inward = -mesh.normals(mesh.first_rest)
    found = [caster.distances(inward, mesh.size, is_solid=True) for caster in casters]
    reaches = np.max([np.nan_to_num(depths, posinf=0.0) for depths, _ in found], axis=0)
    thickness, bindings = thickness_of(mesh, reaches), []
    for (name, rest), part, caster, (depths, anchors) in zip(
        rests.items(), parts, casters, found, strict=True
    ):
        depths[depths > thickness] = np.inf  # The ray has left the body before it hit the muscle.
        is_over = _skin_over(mesh, name, rest.mean(axis=0), inward, depths, limit)
        margins = is_over * (BINDING_REACH * limit)
        nearest = propagate_max(lengths, margins, 0.0)
        nodes = np.flatnonzero(margins)
        weights = np.minimum(margins[nodes] / ((BINDING_REACH - 1.0) * limit), 1.0)
        # Skin that faces the muscle from outside it, as the wall of a cavity does, must not be
        # lifted over it.
        gaps, _ = caster.distances(normals, 2.0 * limit * (margins > 0.0), is_solid=True)
        is_under = np.isfinite(gaps[nodes]) & (depths[nodes] > 0.0) & (gaps[nodes] > 0.0)
        anchors, rays = anchors[nearest[nodes]], normals[nodes] * ~is_under[:, None]
        _to_basis(rest, anchors, rays)
        anchors += colliders.first_point_of(part)
        bindings.append((nodes, np.full(len(nodes), part, np.int32), weights, anchors, rays))

    nodes, owners, *details = map(np.concatenate, zip(*bindings, strict=True))
    cells = np.round(DIRECTION_STEPS * (normals[nodes] + 1.0)).astype(int)
    shape = (len(colliders.all), *[2 * DIRECTION_STEPS + 1] * 3)
    keys = np.ravel_multi_index((owners, *cells.T), shape)
    groups = np.unique(keys, return_inverse=True)[1].astype(np.int32)
    starts, order = lists_of(mesh.count, nodes, np.arange(len(nodes)))
    return MuscleBindings(starts, *(each[order] for each in (owners, *details, groups)))


def _skin_over(
    mesh: SkinMesh, name: str, centre: Floats, inward: Points, depths: Floats, limit: float
) -> Flags:
    """Whether each node covers the muscle at rest. It adds a warning if none does.

    depths: (nodes,), the distance from each node inward to the muscle, or infinity.
    """
    is_over = np.isfinite(depths) & (depths <= depths.min() + 2.0 * limit)
    # The muscle is outside the skin, or lies between the rays of a coarse mesh.
    if not is_over.any():
        offsets = centre - mesh.first_rest
        nearest = np.linalg.norm(offsets, axis=1).argmin()
        offset = offsets[nearest]
        is_over[nearest] = np.linalg.norm(offset) <= limit and offset @ inward[nearest] > 0
    if not is_over.any() and mesh.is_sole_user_of(name):
        cause = f'the muscle "{name}" pushes nothing, as no skin lies over it at rest'
        remedy = "Move it under the skin in the rest pose, or make it a pusher"
        mesh.context.notes.append(Note(mesh.name, cause, remedy, centre[None]))
    return is_over


@always_inline
def _basis(points: Points, anchor: Indices) -> Mat:
    """Two edges of the triangle, and its normal scaled to a like length, as columns."""
    first = load(points[anchor[0]])
    u, v = sub(load(points[anchor[1]]), first), sub(load(points[anchor[2]]), first)
    return (u, v, scale(cross(u, v), 1.0 / (math.sqrt(norm(cross(u, v))) + TINY)))


@always_inline
def ray_of(bindings: MuscleBindings, binding: int, points: Points) -> Vec:
    """A binding's unit ray in world space, given the present points of the colliders."""
    basis = _basis(points, bindings.anchors[binding])
    return unit(apply(basis, load(bindings.rays[binding])), ZERO)


@kernel
def _to_basis(points: Points, anchors: Triangles, rays: Points) -> None:
    for binding in range(len(rays)):
        store(rays[binding], solve(_basis(points, anchors[binding]), load(rays[binding])))
