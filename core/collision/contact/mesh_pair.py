"""The contact state of two meshes, or of one mesh with itself."""

import numpy as np

from ...arrays import Array, Flags, IndexTable, Points
from ...errors import BakeError
from ...threads import parallel_for
from ..friction import mix_friction
from .backward_step import ConstraintGroup
from .broad_phase import AT_PINS, EVERYWHERE, NOWHERE, Query
from .depenetration import depenetration_pairs, outward_normals
from .intersections import intersecting_triangles
from .meshes import CollisionMesh, MeshSet
from .narrow_phase import EDGE_EDGE, ON_FIRST_FACE
from .proximity_pairs import (
    MIN_DISTANCE_PER_STEP,
    PAIR,
    ProximityPairs,
    end_apart,
    linearise,
    longest_slide,
    safe_fraction,
    select,
)
from .proximity_search import fit_rest_gaps, merged, search

# In gaps. Parts of one mesh that are closer than this at rest were modelled in touch, and never
# collide. It is small because layers are often modelled very close.
_REST_TOUCHING = 2e-3
# The widest gap that a codimensional mesh keeps to itself, in edges. With more it could not fold.
_MAX_SELF_GAP = 0.3
# How much narrower the gap of a minor pairing is: in gaps, but at most in edges.
_NARROWING, _MAX_NARROWING = 0.35, 0.1
# A shell rests broadly from when this fraction of its points is near, until the second is.
_BROAD_FRACTIONS = (0.25, 0.12)
_MINOR_DISTANCE = 1.15  # In its own gaps: how near a minor pairing is listed.
# With more unsafe pairs than this, a whole part of a shell may have passed through another.
_MAX_SWINGING_PAIRS = 32


def _minor_pairings(a: CollisionMesh, b: CollisionMesh) -> int:
    """The pairings that get a narrower gap while a shell rests broadly on the other mesh.

    A shell that rests on its vertices keeps nearly as far from a smooth surface between them. With
    a narrower gap there, only the few pairs at sharp places are listed, and not most of all. A
    shell that touches little keeps the whole gap, which it needs when a finger hooks it.
    """
    if not (a.codim and a.has_faces and b.has_faces) or a.codim.keeps_intersections:
        return 0
    return EDGE_EDGE if b.codim else (EDGE_EDGE | ON_FIRST_FACE) * (b.nodes is None)


class MeshPair:
    """It holds the proximity pairs and the intersections that the last search found."""

    def __init__(self, meshes: MeshSet, first: int, second: int) -> None:
        a, b = meshes.all[first], meshes.all[second]
        self.first, self.second = first, second
        self.gap = a.thickness + b.thickness
        self.friction = mix_friction(a.friction, b.friction)
        # Those of the two meshes that are dynamic.
        self.bodies = {index for index in (first, second) if meshes.all[index].nodes is not None}
        self.edge_length = min((m.codim.edge_length for m in (a, b) if m.codim), default=0.0)
        self.is_codim = bool(a.codim or b.codim)
        self.is_solid = bool(a.solid and b.solid)  # Such a pair is left to `SolidContacts`.
        own = a.codim if first == second else None
        self.is_codim_self = bool(own)
        if own:
            self.gap = min(self.gap, _MAX_SELF_GAP * self.edge_length)
        self._look_ahead = (max if a.is_shell and b.is_shell else sum)([a.look_ahead, b.look_ahead])
        self._minor = _minor_pairings(a, b)
        self._minor_gap = self.gap - min(_NARROWING * self.gap, _MAX_NARROWING * self.edge_length)
        self.is_broad = False  # Whether much of a shell rests on the other mesh.
        self.slide_speed = 0.0  # In m/s: the greatest at a contact since it was last cleared.
        # Only the proximity pairs of a strict mesh pair limit the forward step.
        self.is_strict = not (own and own.may_tunnel)
        self.keeps_intersections = bool(own and own.keeps_intersections)
        self.pairs: ProximityPairs = np.empty(0, PAIR)
        self.intersections: IndexTable = np.empty((0, 2), np.int32)  # Pairs of triangles.
        self.outward: Points | None = None  # While the meshes intersect, the normals of any solid.
        self.is_intersecting = False
        self.is_disabled = False  # Contact is off until the meshes are clear of each other.
        self.disabled_points: Flags | None = None  # These pass through for the rest of the step.
        self.safe_fraction, self.active_count = 1.0, 0  # The results of `linearise`.

    def search(self, meshes: MeshSet, margin: float, has_jumped: bool) -> None:
        """Update the proximity pairs. Those that persist keep their forces, for the warm start.

        margin: how far the two meshes together may drift before the next search, in metres.
        has_jumped: whether a mesh has been moved by other than safe steps. If not, only pins can
        have made a new intersection.
        """
        bvhs = (meshes.bvhs[self.first], meshes.bvhs[self.second])
        is_partial = self.is_strict and not (len(self.intersections) or self.is_disabled)
        is_partial &= self.disabled_points is None
        was_broad, self.is_broad = self.is_broad, self._rests_broadly(meshes)
        is_partial &= was_broad == self.is_broad
        distance = self.gap + max(self._look_ahead, margin) * self.is_strict
        minor_distance = max(
            _MINOR_DISTANCE * self._minor_gap, MIN_DISTANCE_PER_STEP * self._minor_gap + margin
        )
        where = EVERYWHERE
        if self.is_codim and is_partial and not has_jumped:
            where = AT_PINS if any(map(meshes.has_pins, self.bodies)) else NOWHERE
        where = where if self.is_strict and not self.keeps_intersections else NOWHERE
        minor = (self._minor * self.is_broad, self._minor_gap, minor_distance)
        query = Query(
            bvhs[0], bvhs[1], self.gap, distance, self.is_codim_self, is_partial, where, *minor
        )
        try:
            pairs, self.intersections = search(meshes.arrays, meshes.embedding, query)
        except OverflowError:
            cause = f'too many of its faces are near those of "{meshes.all[self.second].name}"'
            remedy = "Use lighter meshes under a Subdivision Surface, or switch Self-Collision off"
            raise BakeError(meshes.all[self.first].name, cause, remedy) from None
        if self.first == self.second:
            is_kept = np.empty(len(pairs), bool)
            fit_rest_gaps(pairs, meshes.arrays, _REST_TOUCHING, is_kept)
            pairs = select(pairs, is_kept)
            if (codim := meshes.all[self.first].codim) and codim.max_gaps is not None:
                own = pairs["points"] - meshes.ranges[self.first].start
                pairs["gap"] = np.minimum(pairs["gap"], codim.max_gaps[own].min(axis=1))
        pairs = merged(self.pairs, pairs, meshes.arrays.dirty_triangles if is_partial else None)
        intersects = len(self.intersections) > 0
        self.is_disabled &= intersects or len(pairs) > 0
        if self.is_disabled:
            pairs = pairs[:0]
        elif intersects:
            pairs = select(pairs, ~self._block_depenetration(meshes, pairs))
        self.is_intersecting = intersects
        self.pairs = self._enabled(pairs)

    def _rests_broadly(self, meshes: MeshSet) -> bool:
        if not self._minor:
            return False
        own, vertices = meshes.ranges[self.first], self.pairs["points"][:, 0]
        counts = np.bincount(vertices[self.pairs["split"] == 1], minlength=own.stop)[own]
        return bool(np.count_nonzero(counts) > _BROAD_FRACTIONS[self.is_broad] * len(counts))

    def clear(self) -> None:
        self.pairs, self.intersections = self.pairs[:0], self.intersections[:0]
        self.is_disabled = False

    def disable_points(self, meshes: MeshSet, points: Array) -> None:
        """Switch contact off for the dynamic ones among `points`, for the rest of the step."""
        if self.disabled_points is None:
            self.disabled_points = np.zeros(len(meshes.arrays.rest), bool)
        self.disabled_points[points[meshes.embedding.dynamic_weights[points] > 0.0]] = True
        self.pairs = self._enabled(self.pairs)

    def depenetration_pairs(self, meshes: MeshSet) -> ProximityPairs:
        indices = (self.first, self.second)
        return self._enabled(depenetration_pairs(meshes, self.intersections, self.outward, indices))

    def _enabled(self, pairs: ProximityPairs) -> ProximityPairs:
        if self.disabled_points is None:
            return pairs
        return select(pairs, ~self.disabled_points[pairs["points"]].any(axis=1))

    def overlaps(self, meshes: MeshSet) -> bool:
        """Whether the meshes, standing still, intersect or are closer than half their gap."""
        query = Query(meshes.bvhs[self.first], meshes.bvhs[self.second], self.gap, 0.5 * self.gap)
        return any(map(len, search(meshes.arrays, meshes.embedding, query)))

    def linearise(self, meshes: MeshSet) -> None:
        """Update the pairs' normals, and find the fraction of the step that is safe."""
        parts = parallel_for(linearise, len(self.pairs), self.pairs, meshes.arrays.paths, weight=2)
        self.safe_fraction = min(parts) if self.is_strict else 1.0
        self.active_count = np.count_nonzero(self.pairs["is_active"])

    def is_safe(self, meshes: MeshSet) -> bool:
        """Whether the whole step can be taken. It is cheaper than `linearise`."""
        arguments = (len(self.pairs) * self.is_strict, self.pairs, meshes.arrays.paths)
        return bool(min(parallel_for(safe_fraction, *arguments, weight=0.3)) == 1.0)

    def is_only_squeezed(self) -> bool:
        """Whether the substeps knew of each unsafe pair, so that they would do no better again."""
        return bool(self.pairs["is_known"][self.pairs["is_unsafe"]].all())

    def measure_sliding(self, meshes: MeshSet, dt: float) -> None:
        self.slide_speed = max(
            self.slide_speed, longest_slide(self.pairs, meshes.arrays.paths) / dt
        )

    def has_swung_clear(self, meshes: MeshSet) -> bool:
        """Whether a shell that is unsafe with itself ends the step well apart all the same.

        Its substeps take a whipping corner round a curve, of which only the chord is unsafe. A
        repair would drag that corner far, and stretch it.
        """
        if not self.is_codim_self or self.keeps_intersections or self.is_intersecting:
            return False
        if np.count_nonzero(self.pairs["is_unsafe"]) > _MAX_SWINGING_PAIRS:
            return False
        arrays, bvh = meshes.arrays, meshes.bvhs[self.first]
        if not end_apart(self.pairs, arrays.paths):
            return False
        at_end = arrays._replace(paths=arrays.paths[::-1].copy())
        return not len(intersecting_triangles(at_end, Query(bvh, bvh, self.gap, 0.0, True), 0.0))

    def active_group(self) -> ConstraintGroup:
        return ConstraintGroup(
            self.pairs, np.full(len(self.pairs), self.friction), bodies=self.bodies
        )

    def _block_depenetration(self, meshes: MeshSet, pairs: ProximityPairs) -> Flags:
        """For each pair, whether it would keep two intersecting meshes from coming apart."""
        is_intersecting = np.zeros(len(meshes.arrays.rest), bool)
        is_intersecting[meshes.arrays.triangles[self.intersections]] = True
        points, on_first = pairs["points"], np.arange(4) < pairs["split"][:, None]

        def by_side(values: Array) -> Array:
            return np.stack([(values * on_first).sum(axis=1), (values * ~on_first).sum(axis=1)])

        on_contour = by_side(is_intersecting[points]).all(axis=0)
        self.outward = outward = outward_normals(meshes, self.first, self.second)
        if outward is None:
            return on_contour
        # A point that touches a solid's surface from the inside must be let out.
        first, second = by_side(np.einsum("pki,pi->pk", outward[points], pairs["normal"]))
        return (first > 0.0) | (second < 0.0) | (on_contour & (pairs["split"] == 2))
