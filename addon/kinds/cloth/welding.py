"""The Weld modifier that shows a garment's closed seams as one surface."""

from ....core.geometry.weld import diagonal
from ...blender import arrays
from ...blender.types import Object, Struct
from ...read import stack

_REACH = 1e-4  # Of the mesh's diagonal. The ends of a closed stitch differ only by rounding.


def needs_weld(obj: Object) -> bool:
    """Not if it has one, even of the artist's, or if the cage would take that in."""
    has_weld = any(each.type == "WELD" and each.show_viewport for each in obj.modifiers)
    return not has_weld and obj.physbake.cloth.stack_place != "LAST"


def add_weld(obj: Object, name: str) -> Struct:
    """It comes right after the cage, so that a Subdivision Surface does not open the seams."""
    place = stack.cage_length(obj)
    modifier = obj.modifiers.new(name, "WELD")
    modifier.mode = "CONNECTED"  # Not only loose edges: tiny ones along the seams have collapsed.
    modifier.merge_threshold = _REACH * diagonal(arrays.positions_of(obj.data))
    obj.modifiers.move(len(obj.modifiers) - 1, place)
    return modifier
