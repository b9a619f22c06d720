"""The kinds of flesh, which anatomy finds and skin uses."""

from enum import IntEnum


class Tissue(IntEnum):
    """What the flesh round a bone is like."""

    PLAIN = 0  # As on a thigh or a tail.
    LEAN = 1  # As on a shin or a forearm.
    TRUNK = 2  # It has ribs or hips not far under the skin.
    HARD = 3  # A skull, a hand or a foot.
