"""Reading the settings that are keyed or driven. A scene without any costs nothing here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.model.source import Channel, Sample
from ...core.settings.declare import KeyableSettings, Keys, Spec, Unit, specs
from ..blender import tags
from ..blender.animation import animated_paths
from ..blender.evaluator import Evaluator, copy_of, needs_own_scene
from ..blender.types import Object, Scene, Struct

Group = TypeVar("Group", bound=KeyableSettings)
LENGTH_UNITS = (Unit.LENGTH, Unit.SPEED)  # Blender stores these in its own units.


def in_si_units(value: Any, spec: Spec, metres: float) -> Any:
    """A plain value, from that of a property. metres: in a Blender unit."""
    factor = metres if spec.unit in LENGTH_UNITS else None
    if isinstance(spec.default, tuple):
        return tuple(x * factor for x in value) if factor else value[:]
    return value * factor if factor else value


class KeyedSettings:
    """`sample` has those that differ from the first frame's, on the frame that was last read."""

    def __init__(self, scene: Scene, first_frame: int, metres: float, samples: int = 1) -> None:
        self._samples = samples
        self._scene, self._first_frame, self._metres = scene, first_frame, metres
        # For each object, its groups that have keys, each with its path and the names of those.
        self._groups: dict[Object, dict[Struct, tuple[str, set[str]]]] = {}
        self._first: dict[tuple[Object, str], Any] = {}  # By an object and a data path.
        # The settings that have been asked for: for each channel, its path, spec and first value.
        self._read: dict[Object, dict[Channel, tuple[str, Spec, Any]]] = defaultdict(dict)
        self._holders: dict[Evaluator, dict[Object, Object]] = defaultdict(dict)
        self.sample: Sample = {}

    def first_values(self, settings: type[KeyableSettings], group: Struct) -> dict[str, Any]:
        """The first frame's values of a group's keyed settings, with their `Keys` as "keys"."""
        obj, own = group.id_data, specs(settings)
        path, animated = self._groups_of(obj).get(group, ("", ()))
        if not (names := tuple(name for name in own if name in animated and own[name].keyable)):
            return {}
        if (obj, f"{path}.{names[0]}") not in self._first:
            self._read_first_frame({obj, *self._scene.objects})
        keys, values = Keys(obj.name_full, path, names), {}
        for name in names:
            values[name] = in_si_units(self._first[obj, f"{path}.{name}"], own[name], self._metres)
            self._read[obj][keys.channel(name)] = (f"{path}.{name}", own[name], values[name])
        return values | {"keys": keys}

    def watch(self, evaluator: Evaluator) -> None:
        """Have all the settings evaluated that have been asked for."""
        self._holders[evaluator] = self._holders_in(evaluator, self._read)

    def read(self, evaluator: Evaluator, frame: int) -> Sample:
        sample: dict[Channel, Array] = {}
        for obj, holder in self._holders[evaluator].items():
            evaluated = evaluator[holder]
            for channel, (path, spec, first) in self._read[obj].items():
                if (
                    value := in_si_units(evaluated.path_resolve(path), spec, self._metres)
                ) != first:
                    if not spec.admits(value):
                        cause = f"{spec.label} is {value} on frame {frame // self._samples}"
                        raise BakeError(obj.name, cause, "Mend its keys or its driver")
                    sample[channel] = np.array(spec.to_numbers(value), float)
        self.sample = sample
        return sample

    def now(self, settings: Group) -> Group:
        return settings.at(self.sample)

    def _groups_of(self, obj: Object) -> Mapping[Struct, tuple[str, set[str]]]:
        if not (isinstance(obj, bpy.types.Object) and obj.animation_data):
            return {}
        if obj not in self._groups:
            groups = self._groups[obj] = {}
            for path in (each for each in animated_paths(obj) if "physbake." in each):
                holder, _, name = path.rpartition(".")
                try:
                    obj.path_resolve(path)
                except ValueError:  # Its bone or its layer has been deleted.
                    continue
                groups.setdefault(obj.path_resolve(holder), (holder, set()))[1].add(name)
        return self._groups[obj]

    def _paths_of(self, obj: Object) -> list[str]:
        return [f"{path}.{e}" for path, names in self._groups_of(obj).values() for e in names]

    def _read_first_frame(self, objects: Iterable[Object]) -> None:
        keyed = [obj for obj in objects if not tags.is_ours(obj) and self._groups_of(obj)]
        with Evaluator(self._scene, needs_own_scene(self._scene), self._samples) as evaluator:
            holders = self._holders_in(evaluator, keyed)
            evaluator.go_to(self._first_frame)
            for obj, holder in holders.items():
                for path in self._paths_of(obj):
                    value = evaluator[holder].path_resolve(path)
                    is_plain = isinstance(value, str | int | float)
                    self._first[obj, path] = value if is_plain else tuple(value)

    def _holders_in(self, evaluator: Evaluator, objects: Iterable[Object]) -> dict[Object, Object]:
        """For each object, the one to read.

        To read it would evaluate its modifiers, if it has any.
        """
        holders = {}
        for obj in objects:
            holders[obj] = evaluator.own(copy_of(obj)) if obj.modifiers else obj
            if obj.modifiers:
                holders[obj].modifiers.clear()
            evaluator.want_values(holders[obj], self._paths_of(obj))
        return holders
