"""The checksums of the scene's own settings, which see their keys and drivers and not the frame."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...blender.animation import drivers_of
from ...blender.types import ID, Object, Scene, Struct
from ..authored_values import AuthoredValues
from ..gravity import GRAVITY_PATHS
from .aspects import curve_parts
from .structs import StructReader, checksum


class SceneChecksums:
    """`sources` has the objects that its drivers read."""

    def __init__(self, scene: Scene) -> None:
        self.sources: set[Object] = set()
        self._structs = StructReader(scene, self._follow)
        values = {"use_gravity": scene.use_gravity, "gravity": scene.gravity[:]}
        self._structs.authored.correct("", values)
        animation = self._animation(self._structs.authored, GRAVITY_PATHS)
        self.gravity = checksum([values["use_gravity"], *values["gravity"], *animation])

    def setting(self, name: str, value: Any) -> int:
        """value: that which one of the add-on's settings shows."""
        authored, values = self._structs.authored, {name: value}
        authored.correct("physbake", values)
        return checksum([values[name], *self._animation(authored, {f"physbake.{name}"})])

    def _follow(self, other: ID) -> str:
        if other.id_type == "OBJECT":
            self.sources.add(other)
        return other.name_full

    def _animation(
        self, authored: AuthoredValues, paths: set[str], is_driving: bool = False
    ) -> Iterator[Any]:
        """The strips, keys and drivers of some of an ID's properties."""
        for strip, curves in authored.players:
            if own := [each for each in curves if each.data_path in paths and not each.mute]:
                yield strip and self._structs.read(strip, "", skip=("influence",))
                yield from curve_parts(own, self._structs)
        for curve in (each for each in drivers_of(authored.owner) if each.data_path in paths):
            yield curve.mute, self._structs.read(curve.driver, "")
            yield from curve_parts([curve], self._structs)
            for variable in curve.driver.variables if not is_driving else ():
                for target in (each for each in variable.targets if each.id):
                    yield from self._custom_property(target)

    def _custom_property(self, target: Struct) -> Iterator[Any]:
        """The value or the animation of a custom property that a driver reads."""
        if not target.data_path.endswith('"]'):
            return
        if (authored := AuthoredValues(target.id)).is_overruled(target.data_path):
            yield from self._animation(authored, {target.data_path}, True)
        else:
            with suppress(ValueError):
                yield self._structs.custom(target.id.path_resolve(target.data_path))
