"""What solvers put out for one frame. There is one writer for each type here."""

from typing import NamedTuple

from .arrays import Array, Flags, Floats, IndexTable, Points, Points32, Table32, Transforms


class BoneTrack(NamedTuple):
    """The world transform of each simulated bone."""

    transforms: Transforms


class VertexTrack(NamedTuple):
    """How far each vertex is from its animated place, along the world's axes.

    Unlike positions, offsets lose no precision far from the origin, and an untouched vertex
    stays untouched to the last bit.
    """

    offsets: Points32


class RopeTrack(NamedTuple):
    """The world position of each node, strand after strand."""

    points: Points
    gaps: Flags  # No segment leads on from this node: it is a strand's last, or the rope broke.
    leanings: Points  # For each end of the first strand, the direction from its load to the rope.


class HairTrack(NamedTuple):
    """The world position of each point of the groom."""

    points: Points


class RigidTrack(NamedTuple):
    """The frame of each rigid body that has a form: from that form to the world."""

    frames: Transforms


class ParticleTrack(NamedTuple):
    """Points in the world, or the surface round them. Their number changes from frame to frame."""

    points: Points
    velocities: Points32
    quads: IndexTable  # Empty for plain points.
    drops: Table32  # (n, 7): the place and the velocity of spray and foam, and then 1 for foam.


class VolumeTrack(NamedTuple):
    """Blocks of 4 x 4 x 4 cells."""

    blocks: IndexTable  # Their coordinates.
    values: Array  # (blocks, 4, 4, 4, 3): density, heat and flame.
    placement: Floats  # The low corner of block (0, 0, 0) in the world, and then a cell's size.


Track = BoneTrack | VertexTrack | RopeTrack | HairTrack | RigidTrack | ParticleTrack | VolumeTrack
Tracks = dict[str, Track]  # By the body's name.


class Note(NamedTuple):
    """Something that went wrong with a body, but did not stop it."""

    body: str
    cause: str
    remedy: str
    places: Points | None = None  # Where, in the world, if that is known.


class Frame(NamedTuple):
    """`number` counts from 0. Steps of the pre-roll have negative numbers and no tracks."""

    number: int
    tracks: Tracks
    notes: tuple[Note, ...] = ()
