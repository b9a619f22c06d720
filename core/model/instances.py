"""A collider that is made of instances, each of which is a placed copy of a shared mesh.

A mesh whose topology changes takes this form too, as one instance that has a new layout on each
frame with a change. Such a collider has these channels:

    the fields of its `InstanceLayout`
    "points": (n, 3), the vertices of its meshes, each in its mesh's own space
    "placements": (m, 4, 3), each instance's transform from there to the world
    "surface": (2, 3), the corners of its AABB, or (0, 3) while it has no instances

On a later frame on which a layout begins, "former points" and "former placements" say where its
parts were a frame earlier, so that they have a velocity.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Points, Transforms, Triangles
from ..geometry.aabbs import aabb_of_points, aabbs_around
from .source import Sample, Span

PLAIN = -1  # In place of the frame on which a layout began: the collider is one fixed mesh.
INACTIVE = -2  # Likewise: it is switched off.


class InstanceLayout(NamedTuple):
    """The part of the channels that lasts until an instance, a vertex or a face comes or goes."""

    since: Array  # (1,): the frame on which it began, counted from 0.
    rest_points: Points  # The "points" and the "placements" on that frame.
    rest_placements: Transforms
    triangles: Triangles  # Over the points. Each mesh is welded, and sorted for a BVH.
    starts: Array  # (meshes + 1, 2): where each mesh's points and triangles start, and their ends.
    meshes: Array  # (m,): the mesh of each instance. The instances are sorted for a BVH.

    def channels(self) -> dict[str, Array]:
        return self._asdict()

    def mesh_aabbs(self, points: Points) -> Array:
        """(meshes, 2, 3), each in its own space."""
        parts = np.split(points, self.starts[1:, 0])[:-1]
        return np.reshape([aabb_of_points(each) for each in parts], (-1, 2, 3))

    def realised(self, instances: Array) -> "Realised":
        """Some of the instances, as one mesh."""
        first, stop = (self.starts[self.meshes[instances] + end] for end in (0, 1))
        (owners, vertices), (face_owners, faces) = map(ranges, first.T, stop.T)
        shifts = np.searchsorted(owners, range(len(instances))) - first[:, 0]
        triangles = (self.triangles[faces] + shifts[face_owners, None]).astype(np.int32)
        is_mirrored = np.linalg.det(self.rest_placements[instances, :3])[face_owners] < 0.0
        triangles[is_mirrored] = triangles[is_mirrored, ::-1]
        return Realised(instances[owners], vertices, triangles)


def absence_of(name: str) -> Sample:
    """The channels of a collider that is switched off: a layout without instances."""
    points, placements = np.empty((0, 3)), np.empty((0, 4, 3))
    parts = (np.empty((0, 3), np.int32), np.zeros((1, 2), int), np.empty(0, int))
    channels = InstanceLayout(np.array([INACTIVE]), points, placements, *parts).channels()
    channels |= {"points": points, "placements": placements, "surface": points}
    return {(name, channel): values for channel, values in channels.items()}


class Realised(NamedTuple):
    """A mesh that is made of some instances."""

    owners: Array  # For each vertex, its instance, and its index among the layout's points.
    vertices: Array
    triangles: Triangles

    def place(self, points: Array, placements: Array) -> Array:
        """Its vertices in the world. The two arguments may have the same leading axes."""
        own = placements[..., self.owners, :, :]
        turned = np.einsum("...i,...ij->...j", points[..., self.vertices, :], own[..., :3, :])
        return turned + own[..., 3, :]


def since_of(sample: Sample, name: str) -> int:
    """The frame on which a collider's layout began, or PLAIN."""
    return int(sample.get((name, "since"), (PLAIN,))[0])


def layout_in(sample: Sample, name: str) -> InstanceLayout:
    return InstanceLayout(*(sample[name, field] for field in InstanceLayout._fields))


def controls_of(span: Span, name: str, what: str, out: Array) -> None:
    """Find the four Bezier controls of a collider's channel, for the layout at the span's end.

    The curve is clipped, because a cubic overshoots where a collider stops short, and would hit
    what the collider never reaches. Near a change of layout it is a straight line.
    """
    since, end = since_of(span.end, name), span.end[name, what]
    is_new = since != since_of(span.start, name)
    start = span.end[name, f"former {what}"] if is_new else span.start[name, what]
    if all(since_of(sample, name) == since for sample in span.samples):
        np.clip(span.curve((name, what)), np.minimum(start, end), np.maximum(start, end), out=out)
    else:
        out[:] = np.linspace(start, end, 4)


def placed_aabbs(aabbs: Array, placements: Transforms) -> Array:
    """The AABB in the world of each of (m, 2, 3) boxes, under its own transform."""
    centres, halves, axes = aabbs.mean(axis=1), (aabbs[:, 1] - aabbs[:, 0]) / 2.0, placements[:, :3]
    centres = np.einsum("ni,nij->nj", centres, axes) + placements[:, 3]
    return aabbs_around(centres, np.einsum("ni,nij->nj", halves, abs(axes)))


def ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """The numbers in several ranges, one range after another, each with its range's index."""
    counts = stops - starts
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (stops - np.cumsum(counts))[owners]
