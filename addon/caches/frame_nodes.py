"""Reading and changing the nodes with which a node group finds the file for the current frame.

Blender's Import PLY node reads a single file, so the group builds the path itself. A Math node
shifts the scene's frame so that it counts from 1, a Clamp node limits it to the frames that exist,
and Replace String nodes put the folder and that number into a pattern.
"""

from ..blender.types import ID, Struct

FOLDER_NODE = "Folder"  # The name of the String node that holds the folder's path.
# The folder replaces @, and the file's number replaces #.
PATTERN = "@/frame#"


def frame_count(tree: ID) -> int:
    """The number of frames that the group plays, or 1 if the artist has removed its Clamp node."""
    clamp = _first_node(tree, "CLAMP")
    return round(clamp.inputs["Max"].default_value) if clamp else 1


def set_frames(tree: ID, frames: range) -> None:
    """Make the group play its files on these frames of the scene."""
    if clamp := _first_node(tree, "CLAMP"):
        clamp.inputs["Max"].default_value = len(frames)
    if shift := _first_node(tree, "MATH"):
        shift.inputs[1].default_value = frames[0] - 1


def frames_of(tree: ID) -> range:
    shift = _first_node(tree, "MATH")
    start = round(shift.inputs[1].default_value) + 1 if shift else 1
    return range(start, start + frame_count(tree))


def endings_in(tree: ID) -> list[str]:
    """The endings, such as ".ply", of the files that the group reads on each frame."""
    texts = (each.inputs[0].default_value for each in tree.nodes if each.type == "REPLACE_STRING")
    return [text.removeprefix(PATTERN) for text in texts if text.startswith(PATTERN)]


def _first_node(tree: ID, node_type: str) -> Struct | None:
    """The add-on's node of this type. It was made first, so its name has no number."""
    nodes = (each for each in tree.nodes if each.type == node_type)
    return min(nodes, key=lambda each: (len(each.name), each.name), default=None)
