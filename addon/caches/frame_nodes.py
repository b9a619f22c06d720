"""The nodes by which a node group finds the file for the current frame."""

from ..blender.types import ID, Struct

FOLDER_NODE = "Folder"
PATTERN = "@/frame#"  # The folder takes the place of @, and the number that of #.


def frame_count(tree: ID) -> int:
    """Of a player's node group, or 1 if the artist has taken that node out."""
    clamp = _first_node(tree, "CLAMP")
    return round(clamp.inputs["Max"].default_value) if clamp else 1


def set_frames(tree: ID, frames: range) -> None:
    if clamp := _first_node(tree, "CLAMP"):
        clamp.inputs["Max"].default_value = len(frames)
    if shift := _first_node(tree, "MATH"):
        shift.inputs[1].default_value = frames[0] - 1


def frames_of(tree: ID) -> range:
    shift = _first_node(tree, "MATH")
    start = round(shift.inputs[1].default_value) + 1 if shift else 1
    return range(start, start + frame_count(tree))


def endings_in(tree: ID) -> list[str]:
    """Of the files that it reads for each frame."""
    texts = (each.inputs[0].default_value for each in tree.nodes if each.type == "REPLACE_STRING")
    return [text.removeprefix(PATTERN) for text in texts if text.startswith(PATTERN)]


def _first_node(tree: ID, node_type: str) -> Struct | None:
    """Ours were made first, so they have the names without a number."""
    nodes = (each for each in tree.nodes if each.type == node_type)
    return min(nodes, key=lambda each: (len(each.name), each.name), default=None)
