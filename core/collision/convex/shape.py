"""A convex shape: a point, a segment or a polyhedron, with a radius round it.

It is one record, so that a kernel passes it as one pointer.
"""

from typing import Annotated

import numpy as np

from ...arrays import Array, Layout, Points, Record
from ...geometry.closest import Corners
from ...geometry.hull import Hull
from ...geometry.normals import area_vectors, unit_rows
from ...jit import inline
from ...numerics.vectors import (
    IDENTITY,
    ZERO,
    Mat,
    Vec,
    add,
    apply,
    apply_transposed,
    cross,
    dot,
    load,
    multiply,
    scale,
    store,
    sub,
    transpose,
    unit,
)

MOST_VERTICES = 64
# The layers of a shape's vertices. A core lies a skin's depth inside, so that shapes which touch
# still have a distance, and with it a normal.
SURFACE, CORE = np.arange(2)
_SKIN = 0.02  # As a share of its thickness.
_FLAT = 0.9999  # Faces whose normals agree this well are one.

CONVEX = np.dtype(
    [
        ("vertex_count", "i8"),
        ("face_count", "i8"),
        ("edge_count", "i8"),
        ("radius", "f8"),
        ("skin", "f8"),
        ("thickness", "f8"),  # From its centre to the nearest of its surface,
        ("reach", "f8"),  # and to the furthest.
        ("centre", "f8", 3),
        ("vertices", "f8", (MOST_VERTICES, 2, 3)),
        ("planes", "f8", (2 * MOST_VERTICES, 4)),  # A normal, and a height along it.
        ("members", "i8", 2 * MOST_VERTICES),  # A bit for each vertex of each face.
        ("starts", "i2", 2 * MOST_VERTICES),  # Of each face, in `corners`.
        ("corners", "u1", 6 * MOST_VERTICES),  # Anticlockwise.
        ("edges", "u1", (3 * MOST_VERTICES, 4)),  # Tail and head; the faces on its left and right.
    ],
    align=True,
)
Convexes = Annotated[Array, Layout(CONVEX, 1)]

Pose = tuple[Mat, Vec]
HOME: Pose = (IDENTITY, ZERO)


def round_shape(ends: Points, radius: float) -> Array:
    """A sphere about one point, or a capsule about two."""
    shape = np.zeros((), CONVEX)
    shape["vertex_count"], shape["centre"] = len(ends), ends.mean(axis=0)
    shape["vertices"][: len(ends)] = ends[:, None]
    shape["radius"] = shape["thickness"] = radius
    shape["reach"] = radius + np.linalg.norm(ends[0] - ends[-1]) / 2.0
    return shape


def polyhedron(hull: Hull) -> Array:
    shape, (vertices, triangles) = np.zeros((), CONVEX), hull
    centre, areas = vertices.mean(axis=0), area_vectors(*hull)
    order = np.argsort(-np.square(areas).sum(axis=1), kind="stable")
    triangles, areas = triangles[order], areas[order]
    is_alike = (normals := unit_rows(areas)) @ normals.T > _FLAT
    faces = np.full(len(triangles), -1)
    while len(loose := np.flatnonzero(faces < 0)):
        faces[loose[is_alike[loose[0], loose]]] = faces[loose[0]] = faces.max() + 1
    count = faces.max() + 1
    normals = unit_rows((faces == np.arange(count)[:, None]) @ areas)
    heights = (normals @ vertices.T).max(axis=1)

    left_of = np.full((len(vertices), len(vertices)), -1)
    left_of[triangles, triangles[:, [1, 2, 0]]] = faces[:, None]
    tails, heads = np.nonzero(left_of != left_of.T)
    lefts, is_member = left_of[tails, heads], np.zeros((count, len(vertices)), bool)
    is_member[lefts, tails] = True
    edges = np.column_stack([tails, heads, lefts, left_of[heads, tails]])[tails < heads]
    middles = is_member @ vertices / is_member.sum(axis=1, keepdims=True)
    arms, firsts = vertices[tails] - middles[lefts], (vertices[is_member.argmax(axis=1)] - middles)
    sides = np.cross(normals, firsts)
    angles = np.arctan2((arms * sides[lefts]).sum(axis=1), (arms * firsts[lefts]).sum(axis=1))

    thickness = (heights - normals @ centre).min()
    # Each vertex goes to where its faces would meet if they all moved in by one.
    spreads = np.einsum("fv,fi,fj->vij", is_member, normals, normals) + 1e-9 * np.eye(3)
    ways = np.linalg.solve(spreads, (is_member.T @ normals)[..., None])[..., 0]
    ways /= np.maximum(np.linalg.norm(ways, axis=1, keepdims=True) / 4.0, 1.0)

    shape["vertex_count"], shape["face_count"], shape["edge_count"] = (
        len(vertices),
        count,
        len(edges),
    )
    shape["centre"], shape["thickness"], shape["skin"] = centre, thickness, _SKIN * thickness
    shape["reach"] = np.linalg.norm(vertices - centre, axis=1).max()
    shape["vertices"][: len(vertices)] = np.stack(
        [vertices, vertices - shape["skin"] * ways], axis=1
    )
    shape["planes"][:count] = np.column_stack([normals, heights])
    shape["members"][:count] = (is_member << np.arange(len(vertices))).sum(axis=1)
    shape["starts"][1 : count + 1] = np.cumsum(np.bincount(lefts))
    shape["corners"][: len(tails)] = tails[np.lexsort((angles, lefts))]
    shape["edges"][: len(edges)] = edges
    return shape


def blank_triangle() -> Array:
    """For `set_triangle` to fill in. It has no edges, since their faces are back to back."""
    shape = np.zeros((), CONVEX)
    shape["vertex_count"], shape["face_count"], shape["members"][:2] = 3, 2, 0b111
    shape["starts"][:3], shape["corners"][:6] = (0, 3, 6), (0, 1, 2, 2, 1, 0)
    return shape


@inline
def set_triangle(shape: Record, corners: Corners) -> None:
    a, b, c = corners
    for index in range(3):
        store(shape.vertices[index, SURFACE], corners[index])
        store(shape.vertices[index, CORE], corners[index])
    normal = unit(cross(sub(b, a), sub(c, a)), ZERO)
    store(shape.centre, scale(add(add(a, b), c), 1.0 / 3.0))
    for face, side in enumerate((1.0, -1.0)):
        store(shape.planes[face], scale(normal, side))
        shape.planes[face, 3] = side * dot(normal, a)


@inline
def placed(pose: Pose, point: Vec) -> Vec:
    return add(apply(pose[0], point), pose[1])


@inline
def unplaced(pose: Pose, point: Vec) -> Vec:
    return apply_transposed(pose[0], sub(point, pose[1]))


@inline
def seen_from(viewer: Pose, pose: Pose) -> Pose:
    return multiply(transpose(viewer[0]), pose[0]), unplaced(viewer, pose[1])


@inline
def support(shape: Record, layer: int, direction: Vec) -> int:
    """The vertex that is furthest along a direction."""
    best, most = 0, -1e300
    for index in range(shape.vertex_count):
        height = dot(load(shape.vertices[index, layer]), direction)
        if height > most:
            best, most = index, height
    return best


@inline
def extreme(shape: Record, layer: int, pose: Pose, direction: Vec) -> Vec:
    """Likewise, for a shape that stands somewhere."""
    index = support(shape, layer, apply_transposed(pose[0], direction))
    return placed(pose, load(shape.vertices[index, layer]))
