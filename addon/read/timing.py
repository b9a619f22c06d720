"""Reading the scene's own keyed settings: its Time Scale and its Travel."""

import numpy as np

from ...core.arrays import Array
from ...core.errors import BakeError
from ...core.settings.declare import specs
from ...core.settings.timing import SceneSettings
from ..blender.animation import animated_paths
from ..blender.evaluator import evaluated_copies
from ..blender.types import Scene

TIMING_PATHS = {f"physbake.{name}" for name, spec in specs(SceneSettings).items() if spec.keyable}


def read_timing(scene: Scene, frames: range, samples: int) -> Array | None:
    """(frames, 4): the Time Scale and the Travel from each frame on, or None without keys.

    The middle of a frame gives its mean, for a ramp and also for a switch on a whole frame.
    """
    if TIMING_PATHS.isdisjoint(animated_paths(scene)):
        return None
    copies = evaluated_copies(scene, ((frame + 0.5) / samples for frame in frames))
    rows = np.array([(each.physbake.time_scale, *each.physbake.travel) for each in copies])
    if not np.isfinite(rows).all():
        raise BakeError(scene.name, "its timing is not a number", "Mend its keys or its driver")
    return rows
