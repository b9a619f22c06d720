"""What the viewport draws over the selected objects."""

from dataclasses import dataclass

from .declare import Settings, setting


@dataclass(frozen=True)
class OverlaySettings(Settings):
    capsules: bool = setting(True, "Capsules", "The shapes that a ragdoll collides with")
    limits: bool = setting(True, "Joint Limits", "Of joints, and of a ragdoll's selected bones")
    pins: bool = setting(True, "Pins", "The vertices and bones that are held")
    radii: bool = setting(True, "Jiggle Radii", "The capsules that jiggle bones collide with")
    ropes: bool = setting(True, "Hanging Ropes", "How a rope will hang, in red if it is too short")
    tetrahedra: bool = setting(False, "Tetrahedra", "Those of the active soft body, cut open")
    problems: bool = setting(True, "Problems", "The places that the last warnings refer to")
