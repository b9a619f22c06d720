"""What the viewport draws over the selected objects."""

from dataclasses import dataclass

from .declare import Settings, setting


@dataclass(frozen=True)
class OverlaySettings(Settings):
    capsules: bool = setting(True, "Capsules", "Show a ragdoll's collision shapes")
    limits: bool = setting(
        True, "Joint Limits", "Show the limits of joints, and of a ragdoll's selected bones"
    )
    pins: bool = setting(True, "Pins", "Show pinned vertices and bones")
    radii: bool = setting(True, "Jiggle Radii", "Show the collision capsules of jiggle bones")
    ropes: bool = setting(
        True, "Hanging Ropes", "Show how a rope will hang, in red if it is too short"
    )
    tetrahedra: bool = setting(
        False, "Tetrahedra", "Show the tetrahedra of the active soft body, cut open"
    )
    problems: bool = setting(True, "Problems", "Mark the places that the latest warnings refer to")
