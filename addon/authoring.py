"""Adding kinds of simulation to objects, copying their settings, and removing them."""

from collections.abc import Sequence

from ..core.errors import BakeError
from ..core.world.kinds import KINDS
from .blender import tags
from .blender.settings import group_of
from .blender.types import Object, Scene
from .descriptor import DESCRIPTORS
from .problems import Problem
from .write.last_bakes import clear


def check_editable(obj: Object) -> None:
    if obj.library:
        raise BakeError(obj.name, "it is linked from another file", "Make a library override of it")


def add_kind(obj: Object, kind: str) -> None:
    """Enable a kind, with defaults that suit the object."""
    DESCRIPTORS[kind].prepare(obj)
    enable(obj, kind)


def enable(obj: Object, kind: str) -> None:
    """Enable a kind with its settings as they are, and record the format that they are in."""
    group_of(obj, kind).enabled = True
    obj.physbake.version = max(obj.physbake.version, tags.FORMAT_VERSION)
    DESCRIPTORS[kind].after_enabling(obj)


def copy_settings(source: Object, target: Object, kind: str) -> None:
    DESCRIPTORS[kind].check_can_receive(target)
    add_kind(target, kind)
    DESCRIPTORS[kind].copy_settings(source, target)
    target.physbake.colliders = source.physbake.colliders


def remove_kind(objects: Sequence[Object], kind: str, scene: Scene) -> list[Problem]:
    """Disable a kind and clear its bakes, and return any warnings.

    The settings stay on the object, so adding the kind again brings them back.
    """
    messages = clear(objects, scene, in_all_scenes=True)[1] if KINDS[kind].solver else []
    for obj in objects:
        group_of(obj, kind).enabled = False
    return messages
