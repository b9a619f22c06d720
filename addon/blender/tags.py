"""The custom property that marks each ID that a bake makes.

Names cannot identify these IDs, since the artist can rename and duplicate them. The tag holds the
format's version, the ID's role, and any further details. It is stored in the .blend, so its keys
and values are part of the format: see docs/formats.md.
"""

from typing import Any

from ...core.errors import BakeError
from .types import ID, Struct

FORMAT_VERSION = 1  # Of all that is stored. Data of a higher version is refused.
PIECE = "piece"  # The role of each convex piece of a game collider.
CACHE_SUFFIX = ".physbake.pc2"
FRAMES = "frames"  # The role of the nodes and the materials that show a folder of frames.
FRAMES_SUFFIX = ".physbake"
KEPT = "Kept bake"  # The name of a modifier that played a bake, and is now the artist's.
SEWN = "Sewn"  # The name of the shape key that holds a garment's sewn shape.
SEAMS = "physbake Seams"  # The name of the Weld modifier that is part of a garment's bake.
PLAYER = "player"  # The role of nodes that play a helper mesh, and of objects that nodes read.
RESULT = "result"  # The role of a generated object, and of its actions.
# The custom property on all that the preview makes, which is never saved.
SCRATCH = "physbake_scratch"
# The custom property with an emitter's display type from before the preview.
SHOWN_AS = "physbake_shown_as"
_HELPER_ROLES = {RESULT, "follower", PLAYER}
_KEY = "physbake_bake"


def tag(made: ID, /, role: str, **details: Any) -> None:
    made[_KEY] = {"version": FORMAT_VERSION, "role": role, **details}


def untag(made: ID) -> None:
    made.pop(_KEY, None)


def is_ours(candidate: ID) -> bool:
    """Whether a bake or the preview made this ID, so that it is none of the artist's data."""
    return SCRATCH in candidate or candidate.get(_KEY, {}).get("role") in _HELPER_ROLES


def is_tagged(candidate: ID) -> bool:
    return _KEY in candidate


def has_role(candidate: ID | None, role: str) -> bool:
    return candidate is not None and candidate.get(_KEY, {}).get("role") == role


def reads_cache(modifier: Struct) -> bool:
    """Whether a modifier reads one of the add-on's point caches, even as a kept bake."""
    return modifier.type == "MESH_CACHE" and modifier.filepath.endswith(CACHE_SUFFIX)


def is_cache(modifier: Struct) -> bool:
    """Whether a modifier plays a current bake. It takes no tag, so its file's name decides."""
    return reads_cache(modifier) and not modifier.name.startswith(KEPT)


def is_seam_weld(modifier: Struct) -> bool:
    return bool(modifier.type == "WELD" and modifier.name.startswith(SEAMS))


def is_bake_modifier(modifier: Struct) -> bool:
    return is_cache(modifier) or is_seam_weld(modifier)


def details_of(made: ID) -> Any:
    """The tag, which reads and writes like a dictionary. A newer format raises a BakeError."""
    check_version(made, made[_KEY]["version"])
    return made[_KEY]


def unchecked_details_of(made: ID) -> Any:
    """The tag in any format, for handlers that must keep paths right and cannot report errors."""
    return made[_KEY]


def has_settings(obj: ID) -> bool:
    """Whether `obj.physbake` exists. Ask this first, since merely reading it would create it."""
    return obj.is_property_set("physbake", ghost=False)


def check_version(owner: ID, version: int) -> None:
    if version > FORMAT_VERSION:
        raise BakeError(owner.name, "it was saved by a newer physbake", "Update the add-on")


def mark_scratch(made: ID) -> ID:
    """Mark an ID as the preview's, to be deleted when the preview ends. Returns it."""
    made[SCRATCH] = True
    return made
