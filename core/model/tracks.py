"""The output of a simulation. A track is one body's result on one frame."""

from typing import NamedTuple

from ..arrays import Array, Points, Points32, Transforms


class BoneTrack(NamedTuple):
    """The world transform of each simulated bone."""

    transforms: Transforms  # (bones, 4, 3)


class VertexTrack(NamedTuple):
    """How far each vertex is from its animated position, along the world's axes.

    Unlike positions, offsets lose no precision far from the origin, and an untouched vertex
    stays untouched to the last bit.
    """

    offsets: Points32  # (vertices, 3), in metres.


Track = NamedTuple  # One of the above, or one that a kind declares beside its body.
Tracks = dict[str, Track]  # By the body's name.


class Note(NamedTuple):
    """A warning for the artist, about something that went wrong but did not stop the simulation."""

    body: str  # The name of the body that it concerns.
    cause: str  # What went wrong, as a clause that follows that name.
    remedy: str  # What to do about it, as a command.
    places: Points | None = None  # (n, 3): the world positions of the trouble, if they are known.


class Frame(NamedTuple):
    """The results of all bodies on one frame, with the warnings that arose in it."""

    number: int  # From 0. A negative one has no tracks, and marks progress, as in the pre-roll.
    tracks: Tracks
    notes: tuple[Note, ...] = ()
    sweeps: tuple[Array, ...] = ()  # For each stage, its `Coupling.body_sweeps`. A loop has none.
