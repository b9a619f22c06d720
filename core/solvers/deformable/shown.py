"""The meshes of an island's FEM bodies as they are shown, with nothing crossing.

Contact sees a surface that is about as fine as the elements, and between solids only its vertices.
So the artist's own mesh can still cross a little, as it can in a crease that is smaller than an
element. It is pressed apart once a frame. The simulation is not changed.
"""

import numpy as np

from ...arrays import Array, Flags, Points
from ...collision.contact.separation import Separator, Surface
from .assembly import Assembly
from .constants import MAX_SHOWN_RETRIES, MIN_CREASE_STRAIN, SHOWN_GAP, SHOWN_REACH


class ShownMeshes:
    """It holds nothing that a later frame depends on."""

    def __init__(self) -> None:
        self._separator: Separator | None = None

    def points(
        self, assembly: Assembly, fraction: float
    ) -> tuple[dict[int, Points], list[tuple[int, int]]]:
        """The welded vertices of each FEM body, and the pairs of those bodies that still cross."""
        bodies, meshes, nodes = assembly.implicit, assembly.contact.meshes, assembly.state.positions
        shown = {
            at: e.shown_points(nodes[assembly.nodes[at]], fraction) for at, e in bodies.items()
        }
        if not (pairs := _pairs_to_check(assembly)):
            return shown, []
        if not self._separator or len(self._separator.ranges) != len(meshes.all):
            surfaces = [
                bodies[at].shown_surface(SHOWN_GAP * e.thickness)
                if at in bodies
                else Surface(e.rest, e.triangles, 0.0)
                for at, e in enumerate(meshes.all)
            ]
            self._separator = Separator(surfaces)
        separator, paths = self._separator, meshes.arrays.paths[0]
        points = np.concatenate([shown.get(at, paths[own]) for at, own in enumerate(meshes.ranges)])
        is_free = np.zeros(len(points), bool)
        for index, body in bodies.items():
            is_free[separator.ranges[index]] = body.shown_animation_weights[:, 0] < 1.0
        points, left = _separated(separator, points, pairs, is_free)
        crossing = np.unique(separator.surface_of[left[:, :, 0]], axis=0).tolist()
        return {at: points[separator.ranges[at]] for at in bodies}, [
            (a, b) for a, b in crossing if a != b and b in bodies
        ]


def _separated(
    separator: Separator, points: Points, pairs: list[tuple[int, int]], is_free: Flags
) -> tuple[Points, Array]:
    """A thin part may be pressed through itself. What it touches must then give way alone."""
    points, left = separator.separated(points, pairs, is_free)
    meshes = separator.surface_of[left[:, :, 0]]
    culprits, counts = np.unique(meshes[meshes[:, 0] != meshes[:, 1]], return_counts=True)
    for index in culprits[np.argsort(-counts, kind="stable")][:MAX_SHOWN_RETRIES]:
        if np.ptp(separator.surface_of[left[:, :, 0]], axis=1).any():
            retry = separator.separated(points, pairs, is_free & (separator.surface_of != index))
            points, left = min((points, left), retry, key=lambda each: len(each[1]))
    return points, left


def _pairs_to_check(assembly: Assembly) -> list[tuple[int, int]]:
    """The pairs of meshes that are near each other, each with a released FEM body first."""
    contact, bodies, pairs = assembly.contact, assembly.implicit, []
    distance = np.array(
        max((SHOWN_REACH * body.element_size for body in bodies.values()), default=0.0)
    )
    for index in np.flatnonzero(contact.are_within(distance)) if bodies else ():
        each = contact.mesh_pairs[index]
        a, b = (each.first, each.second) if each.first in bodies else (each.second, each.first)
        is_through = b not in bodies and (each.is_intersecting or each.is_disabled)
        if a == b and a in bodies and not _may_crease(assembly, a):
            continue
        is_released = any(bodies[at].is_released for at in (a, b) if at in bodies)
        if is_released and contact.meshes.all[b].has_faces and not is_through:
            pairs.append((a, b))
    return pairs


def _may_crease(assembly: Assembly, index: int) -> bool:
    assert assembly.contact.solids
    strain = abs(assembly.implicit[index].solid.material.strains()).max()
    return bool(assembly.contact.solids.may_touch_itself[index] or strain > MIN_CREASE_STRAIN)
