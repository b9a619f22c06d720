"""The settings of a whole scene."""

from dataclasses import dataclass

from .declare import Choice, KeyableSettings, Unit, setting

EARTH_GRAVITY = (0.0, 0.0, -9.81)
NEVER = 1 << 30  # The release frame of an object that is never released.
LAST_FRAME = 1_048_574  # Blender's own limit.

QUALITIES = (
    Choice("DRAFT", 0, "Draft", "Fewer simulation steps, for a quick look"),
    Choice("NORMAL", 1, "Normal", "Accurate enough for most shots"),
    Choice("FINAL", 2, "Final", "More simulation steps, for fast motion and tight collisions"),
)
# Substeps at each quality, as a multiple of those at NORMAL.
EFFORT = {"DRAFT": 0.7, "NORMAL": 1.0, "FINAL": 2.0}


def frame_setting(default: int, label: str, tip: str, **details: bool) -> int:
    return setting(default, label, tip, low=-LAST_FRAME, high=LAST_FRAME, **details)


def release_setting(**details: bool) -> int:
    tip = (
        "The object follows its animation up to this frame, and is then simulated, starting at "
        "its animated speed"
    )
    return frame_setting(0, "Release Frame", tip, **details)


def velocity_setting() -> tuple[float, float, float]:
    tip = "Extra velocity on the Release Frame, along the world axes"
    return setting(
        (0.0, 0.0, 0.0), "Velocity", tip, unit=Unit.SPEED, low=-1e6, high=1e6, advanced=True
    )


def spin_setting() -> tuple[float, float, float]:
    tip = "Extra spin on the Release Frame, in radians per second about the world axes"
    return setting((0.0, 0.0, 0.0), "Spin", tip, unit=Unit.SPIN, low=-1e3, high=1e3, advanced=True)


def loop_setting() -> bool:
    tip = "Make the motion repeat seamlessly, with the last frame the same as the first"
    return setting(False, "Loop", tip)


def travel_setting() -> tuple[float, float, float]:
    tip = (
        "Velocity that an on-the-spot animation stands for. Cloth, hair and ropes trail in the "
        "headwind"
    )
    return setting((0.0, 0.0, 0.0), "Travel", tip, unit=Unit.SPEED, low=-1e6, high=1e6)


@dataclass(frozen=True)
class SceneSettings(KeyableSettings):
    fixed = ("use_scene_range", "frame_start", "frame_end", "preroll", "quality", "loop", "samples")

    use_scene_range: bool = setting(True, "Scene Range", "Bake the scene's own frame range")
    frame_start: int = frame_setting(1, "Start", "First frame to bake")
    frame_end: int = frame_setting(250, "End", "Last frame to bake")
    preroll: float = setting(
        0.0,
        "Pre-roll",
        "Seconds to simulate before the first frame, so that things settle in the first pose",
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
        "How many simulation steps each frame gets. Higher quality computes the same motion more "
        "accurately",
        choices=QUALITIES,
    )
    samples: int = setting(
        1,
        "Samples",
        "Samples that are baked for each frame. More than 1 give curved motion blur, and let you "
        "slow the bake down afterwards. It grows by the same factor",
        low=1,
        high=32,
        usual=(1, 8),
        is_new=True,
    )
    loop: bool = loop_setting()
    travel: tuple[float, float, float] = travel_setting()
