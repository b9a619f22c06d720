"""The descriptor of hair."""

from ...descriptor import Descriptor, KindClasses, Trait


class HairKind(Descriptor):
    name, icon, presets = "HAIR", "CURVES_DATA", ("Style", "hair_preset")
    engines_lack = "hair curves"
    traits = Trait.ATTACHABLE

    def classes(self) -> KindClasses:
        from .reader import HairReader
        from .writer import HairDisplay, HairWriter

        return KindClasses(HairReader, HairWriter, HairDisplay)
