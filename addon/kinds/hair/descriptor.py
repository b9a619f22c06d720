"""The descriptor of hair."""

from ...descriptor import Descriptor, Parts, Trait


class HairKind(Descriptor):
    name, icon, presets = "HAIR", "CURVES_DATA", ("Style", "hair_preset")
    traits = Trait.DEFORMABLE
    engines_lack = "hair curves"

    def parts(self) -> Parts:
        from .reader import HairReader
        from .writer import HairDisplay, HairWriter

        return Parts(HairReader, HairWriter, HairDisplay)
