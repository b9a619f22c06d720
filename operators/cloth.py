"""The operator that applies a fabric preset to cloth."""

from ..core.settings.cloth import FABRICS
from .presets import preset_operator

CLASSES = (
    preset_operator("CLOTH", FABRICS, "Fabric", "Make the selected cloths of a real fabric"),
)
