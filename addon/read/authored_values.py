"""Recovering the property values that the artist set, whatever is shown in their place.

Blender writes animated values into the properties themselves, and so do a bake and the preview. A
checksum of the plain properties would therefore change with every frame.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from ...core.arrays import Array
from ..blender import arrays, compat
from ..blender.animation import active_action_plays, channels_of, drivers_of, playing_strips
from ..blender.placing import DELTAS, WIDTHS, rotation_property
from ..blender.types import ID, Object, Struct
from ..write import previewed_pose
from ..write.base_pose import POSE, base_pose_values
from ..write.fixes import BLENDING
from ..write.layer import BAKE, NlaLayer, fix_players, layers_of
from ..write.strips import strips_with_role

# The default of each transform property.
_NEUTRAL: dict[str, tuple[float, ...]] = {
    "location": (0.0, 0.0, 0.0),
    "scale": (1.0, 1.0, 1.0),
    "rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    "rotation_axis_angle": (0.0, 0.0, 1.0, 0.0),
    "rotation_euler": (0.0, 0.0, 0.0),
    **DELTAS,
}


class AuthoredValues:
    """The authored values of one ID.

    A channel that the artist keys or drives counts as 0, since its curve is what matters. One that
    only a bake keys has the value that it had before the bake.
    """

    def __init__(self, owner: ID) -> None:
        self.owner = owner
        # The values to use in place of the shown ones: by a struct's path, a property and an index.
        self._replacements: dict[str, dict[str, dict[int, float]]] = defaultdict(dict)
        self.preview_muted = previewed_pose.muted_by_preview(owner)
        self.players, self.drivers = _authored_players(owner), drivers_of(owner)
        self.keyed = channels_of(curve for _, curves in self.players for curve in curves)
        if not getattr(owner, "animation_data", None):
            return
        layers = [each for each in layers_of(owner, NlaLayer) if not each.muted]
        baked = set().union(*(each.channels for each in layers if each.details["replaces"]))
        baked |= channels_of(curve for e in fix_players(owner) for curve in compat.curves_of(e))
        values = base_pose_values(owner)
        for path, index in baked - values.keys():
            neutral = _NEUTRAL.get(path.rpartition(".")[2])
            values[path, index] = neutral[index] if neutral else 0.0
        values |= dict.fromkeys(self.keyed, 0.0)
        values |= {(each.data_path, each.array_index): 0.0 for each in drivers_of(owner)}
        for (path, index), value in values.items():
            holder, _, name = path.rpartition(".")
            self._replacements[holder].setdefault(name, {})[index] = value

    def blending(self) -> list[Any]:
        """How the artist's active action is blended, even while a fix has its place."""
        animation = self.owner.animation_data
        pushed_down = {each.pushed_down_strip for each in layers_of(self.owner, NlaLayer)}
        strips = [each for each in playing_strips(animation) if each.name in pushed_down]
        if strips and animation in fix_players(self.owner):
            (strip, *_), is_partial = strips, strips[0].use_animated_influence
            return [strip.blend_type, strip.extrapolation, strip.influence if is_partial else 1.0]
        return [getattr(animation, f"action_{name}") for name in BLENDING]

    def leave_out(self, paths: tuple[str, ...]) -> None:
        """Forget the curves and the drivers whose data paths start with one of these."""

        def kept(curves: list[Struct]) -> list[Struct]:
            return [each for each in curves if not each.data_path.startswith(paths)]

        self.players = [(strip, kept(curves)) for strip, curves in self.players if kept(curves)]
        self.keyed = channels_of(curve for _, curves in self.players for curve in curves)
        self.drivers = kept(self.drivers)

    def is_overruled(self, path: str) -> bool:
        """Whether animation or a bake sets the property at this data path."""
        holder, _, name = path.rpartition(".")
        return name in self._replacements.get(holder, ())

    def correct(self, path: str, values: dict[str, Any]) -> None:
        """Put the authored values into `values`, the properties of the struct at `path` by name."""
        for name, parts in self._replacements.get(path, {}).items():
            if isinstance(old := values.get(name), tuple):
                values[name] = tuple(parts.get(index, each) for index, each in enumerate(old))
            elif name in values:
                values[name] = bool(parts[0]) if isinstance(old, bool) else parts[0]

    def placement(self) -> list[tuple[float, ...]]:
        """The values of the object's transform properties. Adding 0 turns -0.0 into 0.0."""
        obj: Object = self.owner
        names = ("location", "scale", rotation_property(obj.rotation_mode), *DELTAS)
        values = {name: getattr(obj, name)[:] for name in names}
        for name, rows, old in previewed_pose.originals_on(obj):
            if rows is None and name in values:
                values[name] = tuple(old[0].tolist())
        self.correct("", values)
        return [tuple(value + 0.0 for value in each) for each in values.values()]

    def pose(self) -> list[Array]:
        """For each transform property, its values on all the pose bones."""
        bones = self.owner.pose.bones
        tables = {name: arrays.read(bones, name, width) for name, width in WIDTHS.items()}
        for name, rows, old in previewed_pose.originals_on(self.owner):
            if rows is not None:
                tables[name][rows] = old
        for row, bone in enumerate(bones):
            for name, parts in self._replacements.get(bone.path_from_id(), {}).items():
                for index, value in parts.items() if name in tables else ():
                    tables[name][row, index] = value
        return [table + np.float32(0.0) for table in tables.values()]


def _authored_players(owner: ID) -> list[tuple[Struct | None, list[Struct]]]:
    """The artist's strips that play, each with its curves. Fixes are left out.

    The active action is listed with None for a strip, even while a bake has pushed it down into
    one.
    """
    if not (animation := getattr(owner, "animation_data", None)):
        return []
    pushed_down = {each.pushed_down_strip for each in layers_of(owner, NlaLayer)}
    ours = {strip for role in (BAKE, POSE) for _, strip in strips_with_role(owner, role)}
    ours.update(fix_players(owner))
    strips = (strip for strip in playing_strips(animation) if strip not in ours)
    found = [
        (None if each.name in pushed_down else each, compat.curves_of(each)) for each in strips
    ]
    if active_action_plays(animation) and animation not in ours:
        found.append((None, compat.curves_of(animation)))
    return found
