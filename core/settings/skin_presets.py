"""Presets for one skin layer, and for a whole stack."""

from typing import Any, NamedTuple

from .declare import Choice, ValuePreset

JIGGLE_LAYER_PRESETS = (
    ValuePreset(
        Choice("MUSCLE", 0, "Muscle", "Firm, and settles at once"),
        {"frequency": 9.0, "damping": 0.35},
    ),
    ValuePreset(
        Choice("BELLY", 1, "Belly", "Heavy fat that bounces with each step"),
        {"frequency": 3.5, "damping": 0.2},
    ),
    ValuePreset(
        Choice("JELLY", 2, "Jelly", "Wobbles long after the body stops"),
        {"frequency": 3.0, "damping": 0.06},
    ),
)


class StackPreset(NamedTuple):
    choice: Choice
    layers: dict[str, dict[str, Any]]  # By type, in order. Lengths are fractions of the size.


def _stack(choice: Choice, layers: dict[str, dict[str, Any]]) -> StackPreset:
    """Each leaves skulls alone, and ends by pressing apart what its layers have made cross."""
    for name in layers.keys() & {"SKINNING", "RELAX", "SMOOTH", "DYNAMICS"}:
        layers[name]["spares_bones"] = True
    return StackPreset(choice, layers | {"UNTANGLE": {"holds_back": False}})


STACK_PRESETS = (
    _stack(
        Choice("ATHLETIC", 0, "Athletic", "Taut skin over firm muscle"),
        {
            "SKINNING": {},
            "COLLIDE": {},
            "RELAX": {"distance": 0.04, "push": 0.5, "slide": True},
            "SMOOTH": {"distance": 0.015},
            "DYNAMICS": {"frequency": 9.0, "damping": 0.3, "bone_hold": 2.0, "depth_limit": 0.15},
        },
    ),
    _stack(
        Choice("HEAVY", 1, "Heavy", "Soft, deep flesh that swings and ripples"),
        {
            "SKINNING": {},
            "COLLIDE": {"distance": 0.025},
            "RELAX": {"distance": 0.06, "push": 0.5, "slide": True},
            "SMOOTH": {"distance": 0.02},
            "DYNAMICS": {"frequency": 4.0, "damping": 0.18, "distance": 0.06, "depth_limit": 0.35},
        },
    ),
    _stack(
        Choice("CARTOON", 2, "Cartoon", "Limbs that bend in curves, and a large, springy wobble"),
        {
            "SKINNING": {"method": "SPLINE", "tightness": 0.0},
            "COLLIDE": {"distance": 0.025},
            "SMOOTH": {"distance": 0.02},
            "DYNAMICS": {
                "frequency": 3.5,
                "damping": 0.12,
                "distance": 0.08,
                "bone_hold": 0.3,
                "limit": 0.08,
                "depth_limit": 0.6,
            },
        },
    ),
)
