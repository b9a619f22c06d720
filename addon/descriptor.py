"""The interface through which shared code asks about a kind of simulation.

Each kind subclasses `Descriptor` in `kinds/<kind>/descriptor.py`, so shared code never has to test
for a kind by name. Descriptors are imported when the add-on is enabled, so they must not import
their solvers, which take a while to load.
"""

from collections.abc import Callable, Iterator, Mapping
from enum import Flag, auto
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import bpy

from ..core.arrays import Array
from ..core.settings import cage
from ..core.settings.declare import Settings, specs
from ..core.world.kinds import KINDS
from .blender.overlay_shapes import Mark
from .blender.property_groups import assignments, copy_group, fit_to_size
from .blender.settings import group_of, has_kind
from .blender.types import Context, Object, Scene, Struct
from .problems import Problem

if TYPE_CHECKING:
    from .read.base import BodyReader
    from .write.base import Display, Writer

# Settings that are particular to one scene, and so are left out of presets.
_SHOT_SETTINGS = {"enabled", "release_frame", "velocity", "spin", "output", *cage.NAMES}
_SHOT_SETTINGS |= {*cage.PROXY_NAMES}


class Trait(Flag):
    """Facts about a kind that shared code and other kinds may depend on."""

    NONE = 0
    BONE_SETTINGS = auto()  # Each pose bone has its own group of the kind's settings.
    SECONDARY = auto()  # It adds motion on top of the object's animation.
    FALLS = auto()  # The object falls freely, so it cannot also hang from something.
    SOLID = auto()  # The object keeps its shape, and other kinds can push it.
    # It is a deformable mesh. Other deformable bodies collide with it as a simulated body, even if
    # it is a collider too.
    DEFORMABLE_MESH = auto()
    # Other kinds meet its simulated shapes, which stand in for any collider that it carries.
    SHAPES = auto()
    ATTACHABLE = auto()  # A joint can hold it, and pull on it.
    VOLUMETRIC = auto()  # The mesh is simulated as a volume, and no longer just follows its rig.
    SHARES_SEAMS = auto()  # All its objects on one rig depend on each other.
    TIES_OBJECTS = auto()  # Its bake also moves other objects, or follows them.
    STILL_LIFE = auto()  # It has an equilibrium shape, which Apply can make without a bake.
    GRABBED = auto()  # The Grab tool can drag it into a start state.


class KindClasses(NamedTuple):
    """The classes that read a kind from Blender, write its bake, and show it in the preview."""

    reader: "type[BodyReader]"
    writer: "Callable[..., Writer]"  # Its arguments are the reader and the bake context.
    # Its arguments are the reader, the writer and an evaluator. It is None if the writer's posings
    # are enough to show the result.
    display: "Callable[..., Display] | None" = None


class BodyMass(NamedTuple):
    """How heavy an object is, as a body in a game engine. The defaults are those of water."""

    mass: float = 0.0  # In kg. At 0 it follows from the density.
    density: float = 1000.0  # In kg/m³.
    is_centred_on_origin: bool = False


class Descriptor:
    """Describes one kind to the shared code. The defaults suit a kind with nothing special."""

    name: str  # Its key in the core's table of kinds.
    icon: str
    traits = Trait.NONE
    presets: tuple[str, str] | None = None  # The label of the preset menu, and the preset operator.
    # The functions that draw viewport overlays, by the name of the setting that shows each.
    overlays: Mapping[str, Callable[[Object, Struct], Iterator[Mark]]] = {}
    # Settings that tie one object to others, and so are never copied.
    links: frozenset[str] = frozenset()
    # The types of modifier that decide what the body is made of. The cage, which is the simulated
    # part of the modifier stack, must include them.
    cage_modifiers: frozenset[str] = frozenset()
    bone_settings: type[Settings] | None = None  # Those that each pose bone has.
    engines_lack = ""  # The name of its result for a message, if game engines cannot play it.

    def has(self, trait: Trait) -> bool:
        """Whether the kind has any of these traits."""
        return bool(self.traits & trait)

    # Baking.

    def classes(self) -> KindClasses:
        """Import the kind's classes on demand, so that a scene compiles only its own kernels."""
        raise NotImplementedError(f"{self.name} is not simulated")

    def check(self, obj: Object, scene: Scene) -> Iterator[Problem]:
        """Yield likely mistakes that would not stop a bake. Only Check reports them."""
        return iter(())

    def check_can_apply(self, obj: Object) -> None:
        """Raise a BakeError if Apply cannot turn the object's bake into a plain mesh."""

    def deforms(self, obj: Object) -> bool:
        """Whether the bake moves the vertices of a mesh, and so has a choice of Output."""
        return False

    def carriers(self, obj: Object) -> list[Object]:
        """The objects that this one is attached to by its settings."""
        return []

    def dependants(self, obj: Object) -> list[Object]:
        """The other objects that a new bake of this one would move."""
        return []

    def further_shape(self, obj: Object) -> Iterator[Array]:
        """What it reads of the object's data besides the shape, for the checksum of that."""
        return iter(())

    def measured_meshes(self, obj: Object) -> list[Object]:
        """The meshes whose modelled shape it reads, and not their motion."""
        return []

    def bake_holders(self, obj: Object) -> list[Object]:
        """The other objects on which a part of this one's present bake is stored."""
        return []

    def body_mass(self, obj: Object) -> BodyMass | None:
        """The mass for an exported moving body, if this kind's settings give one."""
        return None

    # Blender properties to register, beyond the settings that the core declares for an object.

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
        """Called whenever an object gets the kind, even from a tool that skips `prepare`."""

    def after_button(self, obj: Object) -> None:
        """Called only when the artist has added the kind from the panel."""

    def check_can_receive(self, target: Object) -> None:
        """Raise a BakeError if the target's settings must not be replaced by copied ones."""

    def copy_settings(self, source: Object, target: Object) -> None:
        original, copy = group_of(source, self.name), group_of(target, self.name)
        copy_group(original, copy, self._settings, skip=self.links)

    def preset_lines(self, obj: Object) -> list[str]:
        """The lines of Python for a preset that gives the active object these settings."""
        skip = _SHOT_SETTINGS | self.links
        return [
            f"settings = bpy.context.object.physbake.{self.name.lower()}",
            *assignments(group_of(obj, self.name), self._settings, skip),
        ]

    # The user interface.

    def tools(self, context: Context) -> list[tuple[str, str]]:
        """The operators, each with an icon, that the main panel offers for this selection."""
        return []

    def scene_overlay(self, context: Context) -> Iterator[Mark]:
        """What the kind draws in the viewport whatever is selected."""
        return iter(())

    def shut_down(self) -> None:
        """Stop the kind's timers, since the add-on is being disabled."""

    @property
    def _settings(self) -> type[Settings]:
        return KINDS[self.name].settings


DESCRIPTORS: dict[str, Descriptor] = {}  # By the kind's name. The package `kinds` fills it.


def descriptors_of(obj: Object, trait: Trait | None = None) -> list[Descriptor]:
    """The descriptors of the object's kinds, or only those that have any of the given traits."""
    return [each for each in _having(trait) if has_kind(obj, each.name)]


def has_trait(obj: Object, trait: Trait) -> bool:
    return bool(descriptors_of(obj, trait))


@cache
def _having(trait: Trait | None) -> list[Descriptor]:
    return [each for each in DESCRIPTORS.values() if trait is None or each.has(trait)]
