"""The descriptor of hair."""

from ...descriptor import Descriptor, KindClasses, Trait


class HairKind(Descriptor):
    name, icon, presets = "HAIR", "CURVES_DATA", ("Style", "hair_preset")
    traits = Trait.DEFORMABLE
    engines_lack = "hair curves"

    def classes(self) -> KindClasses:
        from .reader import HairReader
        from .writer import HairDisplay, HairWriter

        return KindClasses(HairReader, HairWriter, HairDisplay)
