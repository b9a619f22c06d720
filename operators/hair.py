"""The operator that applies a style preset to hair."""

from ..core.settings.hair import STYLES
from .presets import preset_operator

CLASSES = (preset_operator("HAIR", STYLES, "Style", "Make the selected hair limp or stiff"),)
