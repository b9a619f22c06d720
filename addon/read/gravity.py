"""Reading the scene's gravity, which may be keyed or driven."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Points
from ...core.errors import BakeError
from ...core.settings.timing import EARTH_GRAVITY
from ..blender.animation import animated_paths, drivers_of
from ..blender.evaluator import evaluated_copies
from ..blender.settings import is_simulated
from ..blender.types import Scene
from .context import BakeContext

GRAVITY_PATHS = {"gravity", "use_gravity"}


class SceneGravity(NamedTuple):
    """In m/s², as the core's `Scene` takes it."""

    first: tuple[float, float, float]
    changing: Points | None
    metres: float  # The length that one unit of Blender's value was taken as.


def read_gravity(context: BakeContext) -> SceneGravity:
    """All frames are read ahead, since solvers size their steps and stiffness by the strongest."""
    scene, frames = context.scene, context.frames
    if GRAVITY_PATHS.isdisjoint(animated_paths(scene)):
        rows = np.array([_settings_of(scene)])
    else:
        _warn_of_simulated_drivers(context)
        # The middle of a frame gives its mean, for a ramp and also for a switch on a whole frame.
        times = [frames[0], *(frame + 0.5 for frame in frames[:-1])]
        copies = evaluated_copies(scene, (each / context.samples for each in times))
        rows = np.array([_settings_of(each) for each in copies])
    if not np.isfinite(rows).all():
        raise BakeError(scene.name, "its gravity is not a number", "Mend its keys or its driver")
    values, is_used = rows[:, :3], rows[:, 3:]
    # Blender's untouched default means Earth at any unit scale, and so do keys to or from that.
    is_default = (abs(values - EARTH_GRAVITY) <= 1e-6).all(axis=1, keepdims=True)
    metres = 1.0 if is_default.any() else context.metres
    values = np.where(is_used, np.where(is_default, EARTH_GRAVITY, values * metres), 0.0)
    x, y, z = values[0].tolist()
    return SceneGravity((x, y, z), values[1:] if (values != values[0]).any() else None, metres)


def _settings_of(scene: Scene) -> tuple[float, ...]:
    return (*scene.gravity, scene.use_gravity)


def _warn_of_simulated_drivers(context: BakeContext) -> None:
    curves = (each for each in drivers_of(context.scene) if each.data_path in GRAVITY_PATHS)
    for variable in (variable for each in curves for variable in each.driver.variables):
        for target in variable.targets:
            is_object = target.id and target.id.id_type == "OBJECT"
            if is_object and is_simulated(target.id) and not target.data_path.endswith('"]'):
                text = "gravity's driver sees only its animation, and not its simulation"
                context.warn_once(target.id, f"{text}. Key the gravity instead")
