"""The Weld modifier that shows a garment's closed seams as one surface."""

from ...blender.types import Object, Struct
from ...read import stack

_REACH = 2.0  # In thicknesses of the cloth. A longer stitch is shown open.


def is_welded(obj: Object) -> bool:
    """Whether a modifier merges its seams, even one of the artist's."""
    return any(each.type == "WELD" and each.show_viewport for each in obj.modifiers)


def add_weld(obj: Object, name: str) -> Struct:
    """It comes right after the cage, so that a Subdivision Surface does not open the seams."""
    place = stack.cage_length(obj)
    modifier = obj.modifiers.new(name, "WELD")
    modifier.mode, modifier.loose_edges = "CONNECTED", True
    modifier.merge_threshold = _REACH * obj.physbake.cloth.thickness / obj.matrix_world.median_scale
    obj.modifiers.move(len(obj.modifiers) - 1, place)
    return modifier
