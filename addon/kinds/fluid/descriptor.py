"""The descriptors of liquids, grains and smoke."""

from ...descriptor import Descriptor, KindClasses


class FluidKind(Descriptor):
    engines_lack = "fluids"

    def __init__(self, name: str, icon: str) -> None:
        self.name, self.icon, self.presets = name, icon, ("Preset", f"{name.lower()}_preset")

    def classes(self) -> KindClasses:
        from .reader import READERS
        from .writer import SequenceDisplay, SequenceWriter

        return KindClasses(READERS[self.name], SequenceWriter, SequenceDisplay)


FLUID_KINDS = (
    FluidKind("LIQUID", "MOD_FLUIDSIM"),
    FluidKind("GRAINS", "OUTLINER_OB_POINTCLOUD"),
    FluidKind("SMOKE", "OUTLINER_OB_VOLUME"),
)
