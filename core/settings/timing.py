"""The settings of a whole scene."""

from dataclasses import dataclass

from .declare import Choice, Settings, Unit, setting

LAST_FRAME = 1_048_574  # Blender's own limit.

QUALITIES = (
    Choice("DRAFT", 0, "Draft", "Longer steps, for a quick look"),
    Choice("NORMAL", 1, "Normal", "Accurate enough for most shots"),
    Choice("FINAL", 2, "Final", "Shorter steps, for fast motion and close contact"),
)
# Substeps at each quality, as a multiple of those at NORMAL.
EFFORT = {"DRAFT": 0.7, "NORMAL": 1.0, "FINAL": 2.0}


@dataclass(frozen=True)
class SceneSettings(Settings):
    use_scene_range: bool = setting(True, "Scene Range", "Bake the scene's own frame range")
    frame_start: int = setting(1, "Start", "First frame to bake", low=-LAST_FRAME, high=LAST_FRAME)
    frame_end: int = setting(250, "End", "Last frame to bake", low=-LAST_FRAME, high=LAST_FRAME)
    preroll: float = setting(
        0.0,
        "Pre-roll",
        "Simulated seconds to settle on the first pose, before the first frame",
        unit=Unit.SECONDS,
        high=600.0,
        usual=(0.0, 10.0),
    )
    time_scale: float = setting(
        1.0,
        "Time Scale",
        "Simulated seconds for each second of playback. Below 1 is slow motion",
        low=0.001,
        high=100.0,
        usual=(0.1, 4.0),
    )
    quality: str = setting(
        "NORMAL",
        "Quality",
        "How finely solvers divide a frame. The motion stays the same, only more exact",
        choices=QUALITIES,
    )
