"""The mark on everything that a bake makes. It is stored in the .blend: see docs/formats.md."""

from typing import Any

from ...core.errors import BakeError
from .types import ID, Struct

FORMAT_VERSION = 1
PIECE = "piece"  # The role of a part of a collider for a game.
CACHE_SUFFIX = ".physbake.pc2"
FRAMES = "frames"  # The role of the nodes and the materials that show a folder of frames.
FRAMES_SUFFIX = ".physbake"
KEPT = "Kept bake"  # The name of a modifier that was a bake, and is now the artist's.
RESULT = "result"  # The role of a generated object, and of its actions.
SCRATCH = "physbake_scratch"  # A key, on all that the preview makes. None is ever saved.
SHOWN_AS = "physbake_shown_as"  # On an emitter: how it is displayed without the preview.
_HELPER_ROLES = {RESULT, "follower", "player"}
_KEY = "physbake_bake"


def tag(made: ID, /, role: str, **details: Any) -> None:
    made[_KEY] = {"version": FORMAT_VERSION, "role": role, **details}


def untag(made: ID) -> None:
    made.pop(_KEY, None)


def is_ours(candidate: ID) -> bool:
    """Whether a bake or the preview made it, for its own use."""
    return SCRATCH in candidate or candidate.get(_KEY, {}).get("role") in _HELPER_ROLES


def is_tagged(candidate: ID) -> bool:
    return _KEY in candidate


def has_role(candidate: ID | None, role: str) -> bool:
    return candidate is not None and candidate.get(_KEY, {}).get("role") == role


def reads_cache(modifier: Struct) -> bool:
    return modifier.type == "MESH_CACHE" and modifier.filepath.endswith(CACHE_SUFFIX)


def is_cache(modifier: Struct) -> bool:
    """Whether it is a bake. A modifier cannot be tagged, so its file's name is."""
    return reads_cache(modifier) and not modifier.name.startswith(KEPT)


def details_of(made: ID) -> Any:
    """The tag itself, which reads and writes like a dictionary."""
    check_version(made, made[_KEY]["version"])
    return made[_KEY]


def unchecked_details_of(made: ID) -> Any:
    """For a handler, whose work on paths must be done in a file of any format."""
    return made[_KEY]


def has_settings(obj: ID) -> bool:
    """Ask this first: merely reading `obj.physbake` would add a property to the object."""
    return obj.is_property_set("physbake", ghost=False)


def check_version(owner: ID, version: int) -> None:
    if version > FORMAT_VERSION:
        raise BakeError(owner.name, "it was saved by a newer physbake", "Update the add-on")


def mark_scratch(made: ID) -> ID:
    """It belongs to the preview, and is swept away with that."""
    made[SCRATCH] = True
    return made
