"""The operators that apply presets to liquids, grains and smoke."""

from ..core.settings.fluid import HEAPS, LIQUIDS, PLUMES
from .presets import preset_operator

_PRESETS = {"LIQUID": LIQUIDS, "GRAINS": HEAPS, "SMOKE": PLUMES}
CLASSES = tuple(preset_operator(kind, presets) for kind, presets in _PRESETS.items())
