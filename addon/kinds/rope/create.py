"""Add Rope: creating ropes between objects and bones."""

from collections.abc import Sequence

import bpy
import numpy as np
from mathutils import Matrix

from ....core.arrays import Points
from ....core.settings.rope import RopeSettings
from ...authoring import enable
from ...blender.placing import ancestors_of
from ...blender.property_groups import fit_to_size
from ...blender.types import Object, Scene
from ...descriptor import Trait, has_trait
from ...write.generated import collection_beside
from ..targets import world_position
from .settings import ENDS

Anchor = tuple[Object, str]  # An object, and the name of one of its bones or "".
_MIN_SEGMENT_LENGTH = 4.0  # In radii. Shorter segments only cost time.


def create_ropes(
    anchors: Sequence[Anchor], scene: Scene, slack: float, length: float
) -> list[Object]:
    """Create the shortest set of ropes that joins all the anchors, as along a row of poles."""
    places = np.array([world_position(*anchor)[:] for anchor in anchors])
    ropes = []
    for pair in _minimum_spanning_tree(places):
        rope = _rope_between([anchors[index] for index in pair], places[list(pair)])
        collection_beside(anchors[pair[0]][0], scene).objects.link(rope)
        enable(rope, "ROPE")
        settings = rope.physbake.rope
        settings.slack, settings.length = slack, length
        distance = float(np.linalg.norm(places[pair[1]] - places[pair[0]]))
        # A short link between two large things gets the thickness of a longer rope.
        span, size = length or distance, max(_size_of(anchors[index][0]) for index in pair)
        fit_to_size(settings, RopeSettings, max(span, size))
        if settings.radius * _MIN_SEGMENT_LENGTH * settings.segments > span:
            settings.segments = max(int(span / (settings.radius * _MIN_SEGMENT_LENGTH)), 4)
        ropes.append(rope)
    return ropes


def _size_of(anchor: Object) -> float:
    """The size of the simulated body that an anchor is or is parented to, or 0."""
    bodies = (obj for obj in (anchor, *ancestors_of(anchor)) if has_trait(obj, Trait.SHAPES))
    return next((obj.dimensions.length for obj in bodies), 0.0)


def _minimum_spanning_tree(places: Points) -> list[tuple[int, int]]:
    """Prim's algorithm, from the first point. Each edge ends on the point that it adds."""
    nearest, distances = np.zeros(len(places), int), np.full(len(places), np.inf)
    is_joined, newest, links = np.zeros(len(places), bool), 0, []
    for _ in places[1:]:
        is_joined[newest] = True
        reach = np.linalg.norm(places - places[newest], axis=1)
        nearest[reach < distances] = newest
        distances = np.where(is_joined, np.inf, np.minimum(reach, distances))
        newest = int(distances.argmin())
        links.append((int(nearest[newest]), newest))
    return links


def _rope_between(anchors: Sequence[Anchor], places: Points) -> Object:
    curve = bpy.data.curves.new("Rope", "CURVE")
    curve.dimensions = "3D"
    points = curve.splines.new("POLY").points
    points.add(1)
    points[0].co, points[1].co = (0.0, 0.0, 0.0, 1.0), (*(places[1] - places[0]), 1.0)
    rope = bpy.data.objects.new("Rope", curve)
    rope.location = places[0]
    for index, (end, (target, bone)) in enumerate(zip(ENDS, anchors, strict=True)):
        setattr(rope.physbake.rope, f"{end}_target", target)
        setattr(rope.physbake.rope, f"{end}_bone", bone)
        # Hooks make the curve itself follow its targets in the viewport.
        hook = rope.modifiers.new(end.title(), "HOOK")
        hook.object, hook.subtarget, hook.falloff_type = target, bone, "NONE"
        hook.vertex_indices_set([index])
        hook.matrix_inverse = Matrix.Translation(-points[index].co.xyz)
    return rope
