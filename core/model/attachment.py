"""The model of an attachment, which is a joint between bodies of any kinds."""

from dataclasses import dataclass
from typing import NamedTuple

from ..arrays import Array
from ..settings.joint import JointSettings

# The columns of a joint's controls, which may change on every frame. The speed is in m/s or rad/s,
# the force in N or N·m, and the goal in metres or radians from the start.
MOTOR_SPEED, MOTOR_FORCE, MOTOR_GOAL, HOLD = range(4)


class Side(NamedTuple):
    """What one side of an attachment holds."""

    body: str  # The name of a body of the stage, or "" for something that follows an animation.
    place: Array  # (3,): of a body with several parts, the one that is nearest to this is held.


@dataclass(frozen=True, eq=False)
class Attachment:
    """It reads these channels:

    "frames": (2, 4, 3), the world transform of each side that is animated, without scale.
    "controls": (4,), the motor's speed, greatest force and goal, and whether the joint holds.
    """

    name: str
    sides: tuple[Side, Side]
    frames: Array  # (2, 4, 3): its world transform on each side, on the first frame.
    settings: JointSettings
    # A ragdoll's pin draws its first side to its second, with at most the motor's force, which is
    # then in weights of the first body. Any other joint holds its sides where they are.
    is_pin: bool = False
