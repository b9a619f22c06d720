"""The descriptors of liquids, grains and smoke."""

from ...descriptor import Descriptor, Parts


class FluidKind(Descriptor):
    engines_lack = "fluids"

    def __init__(self, name: str, icon: str) -> None:
        self.name, self.icon, self.presets = name, icon, ("Preset", f"{name.lower()}_preset")

    def parts(self) -> Parts:
        from .reader import READERS
        from .writer import SequenceDisplay, SequenceWriter

        return Parts(READERS[self.name], SequenceWriter, SequenceDisplay)


FLUID_KINDS = (
    FluidKind("LIQUID", "MOD_FLUIDSIM"),
    FluidKind("GRAINS", "OUTLINER_OB_POINTCLOUD"),
    FluidKind("SMOKE", "OUTLINER_OB_VOLUME"),
)
