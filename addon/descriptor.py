"""What the shared code may ask of a kind. Each kind answers in `kinds/<kind>/descriptor.py`.

Descriptors are imported when the add-on is enabled, so they must not bring in numba.
"""

from collections.abc import Callable, Iterator, Mapping
from enum import Flag, auto
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import bpy

from ..core.settings.declare import Settings, specs
from ..core.world.kinds import KINDS
from .blender.figures import Mark
from .blender.property_groups import assignments, copy_group, fit_to_size
from .blender.settings import group_of, has_kind
from .blender.types import Context, Object, Scene, Struct
from .problems import Problem

if TYPE_CHECKING:
    from .read.base import BodyReader
    from .write.base import Display, Writer

# Settings that belong to one shot, and so are left out of presets.
_SHOT_SETTINGS = {"enabled", "release_frame", "velocity", "spin", "output"}


class Trait(Flag):
    """What shared code, and other kinds, need to know about a kind."""

    NONE = 0
    BONE_SETTINGS = auto()  # Each pose bone has a group of its settings.
    SECONDARY = auto()  # It adds motion on top of the object's animation.
    FALLS = auto()  # It leaves its animation and falls, so it cannot also hang from something.
    CARRIES = auto()  # It is simulated early, and moves whatever is attached to it.
    SOLID = auto()  # It keeps its shape, and other kinds can push it.
    DEFORMABLE = auto()  # It takes part in the contact step of the deformable system,
    YIELDS = auto()  # as a mesh, which others meet as a body even if it is a collider too.
    VOLUMETRIC = auto()  # Its mesh is filled, and no longer moves as the flesh of its rig.
    SHARES_SEAMS = auto()  # All its objects on one rig depend on each other.
    TIES_OBJECTS = auto()  # Its bake also moves other objects, or follows them.
    STILL_LIFE = auto()  # It has a shape at rest, which Apply can make without a bake.


class Parts(NamedTuple):
    reader: "type[BodyReader]"
    writer: "Callable[..., Writer]"  # From the reader and the bake context.
    # From the reader, the writer and an evaluator. None if the writer's poses show it all.
    display: "Callable[..., Display] | None" = None


class Descriptor:
    name: str  # Its key in the core's table of kinds.
    icon: str
    traits = Trait.NONE
    presets: tuple[str, str] | None = None  # The text of its menu, and the operator.
    overlays: Mapping[str, Callable[[Object, Struct], Iterator[Mark]]] = {}  # By their switch.
    # Settings that tie one object to others, and so are never copied.
    links: frozenset[str] = frozenset()
    # The modifiers that decide what its body is made of, so that its cage must include them.
    cage_modifiers: frozenset[str] = frozenset()
    engines_lack = ""  # What its result is called, if game engines cannot play that.

    def has(self, trait: Trait) -> bool:
        return bool(self.traits & trait)

    # Baking.

    def parts(self) -> Parts:
        """Imported on demand, so that a scene compiles only the kernels of its own kinds."""
        raise NotImplementedError(f"{self.name} is not simulated")

    def check(self, obj: Object, scene: Scene) -> Iterator[Problem]:
        """Likely mistakes that only Check reports, since a bake would go through."""
        return iter(())

    def check_can_apply(self, obj: Object) -> None:
        """Refuse to make a plain mesh of its bake."""

    def deforms(self, obj: Object) -> bool:
        """Whether its bake moves the vertices of a mesh, and so has a choice of Output."""
        return False

    def carriers(self, obj: Object) -> list[Object]:
        """The objects that its settings tie it to."""
        return []

    def dependants(self, obj: Object) -> list[Object]:
        """The other objects that a new bake would move."""
        return []

    def bake_holders(self, obj: Object) -> list[Object]:
        """The other objects that hold a part of its present bake."""
        return []

    # Properties, beyond those that the core declares for an object.

    def properties(self) -> dict[str, Any]:
        return {}

    def bone_properties(self) -> dict[str, Any]:
        return {}

    def scene_properties(self) -> dict[str, Any]:
        return {}

    # Authoring.

    def prepare(self, obj: Object) -> None:
        """Choose defaults that suit the object, just before it gets this kind."""
        if any(spec.size_ratio for spec in specs(self._settings).values()):
            bpy.context.view_layer.update()  # A script may have only just scaled it.
            fit_to_size(group_of(obj, self.name), self._settings, obj.dimensions.length)

    def after_enabling(self, obj: Object) -> None:
        """Also when a tool gives it the kind, without `prepare`."""

    def after_button(self, obj: Object) -> None:
        """Only when the artist has added it from the panel."""

    def check_can_receive(self, target: Object) -> None:
        """Refuse to replace its settings by a copy."""

    def copy_settings(self, source: Object, target: Object) -> None:
        original, copy = group_of(source, self.name), group_of(target, self.name)
        copy_group(original, copy, self._settings, skip=self.links)

    def preset_lines(self, obj: Object) -> list[str]:
        """Python that gives the active object these settings."""
        skip = _SHOT_SETTINGS | self.links
        return [
            f"settings = bpy.context.object.physbake.{self.name.lower()}",
            *assignments(group_of(obj, self.name), self._settings, skip),
        ]

    # The window.

    def tools(self, context: Context) -> list[tuple[str, str]]:
        """The operators, each with an icon, that the main panel offers for this selection."""
        return []

    def scene_overlay(self, context: Context) -> Iterator[Mark]:
        """What it draws for objects that need not be selected."""
        return iter(())

    @property
    def _settings(self) -> type[Settings]:
        return KINDS[self.name].settings


DESCRIPTORS: dict[str, Descriptor] = {}  # The package `kinds` fills it.


def descriptors_of(obj: Object, trait: Trait | None = None) -> list[Descriptor]:
    """Those of the object's kinds, or only those that have any of some traits."""
    return [each for each in _having(trait) if has_kind(obj, each.name)]


def has_trait(obj: Object, trait: Trait) -> bool:
    return bool(descriptors_of(obj, trait))


@cache
def _having(trait: Trait | None) -> list[Descriptor]:
    return [each for each in DESCRIPTORS.values() if trait is None or each.has(trait)]
