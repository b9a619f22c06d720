"""What is simulated: rest geometry and settings, as arrays, with no trace of Blender.

Everything that changes with time comes from a `Source`, a frame at a time, in named channels.
Each class below lists the channels that it needs, under its own `name`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from .arrays import Array, Flags, Floats, IndexTable, Indices, Points, Table, Transforms, Triangles
from .geometry.normals import unit_rows
from .geometry.polyline import Strand
from .settings.cloth import ClothSettings
from .settings.collider import ColliderSettings
from .settings.fluid import GrainsSettings, LiquidSettings, SmokeSettings
from .settings.hair import HairSettings
from .settings.jiggle import BoneSettings
from .settings.ocean import OceanSettings
from .settings.ragdoll import PartSettings, RagdollSettings
from .settings.rigid import JointSettings, RigidSettings
from .settings.rope import RopeSettings
from .settings.skin import LayerSettings
from .settings.soft import SoftSettings
from .settings.timing import EARTH_GRAVITY


@dataclass(frozen=True, eq=False)
class Collider:
    """Channel "surface": (n, 3) world positions."""

    name: str
    rest: Points
    triangles: Triangles
    settings: ColliderSettings


@dataclass(frozen=True)
class Falloff:
    """A field is whole up to `near`, fades as (1 + d - near) ** -power, and ends at `far`."""

    near: float = 0.0
    far: float = float("inf")
    power: float = 0.0


@dataclass(frozen=True)
class ForceField:
    """Channels "placement": (4, 3), blowing along its z axis, and "strength": (1,)."""

    name: str
    turbulent: bool = False
    size: float = 1.0  # Of an eddy.
    noise: float = 0.0  # How far the strength wanders.
    seed: int = 0
    side: int = 0  # 1 or -1 to act only on that side of the field's xy plane.
    # Falloffs by distance from the centre, along the axis and from the axis, and by the angle
    # from the axis in degrees.
    radial: Falloff = Falloff()
    axial: Falloff = Falloff()
    lateral: Falloff = Falloff()
    angular: Falloff = Falloff()
    outward: bool = False  # It blows away from its centre,
    swirling: bool = False  # or round its axis.


@dataclass(frozen=True, eq=False)
class Body:
    """Something that a solver moves."""

    kind: ClassVar[str]
    name: str


@dataclass(frozen=True, eq=False)
class Rig(Body):
    """Chains of jiggle bones. A bone that is not enabled rides rigidly between ones that are.

    Channels "bones": (n, 4, 3) world transforms, each bone along its y axis, and "blend": (n,).
    """

    kind = "JIGGLE"
    parents: Indices  # -1 for a chain's root. Depth first, so each chain is one run of bones.
    lengths: Floats  # In units of the bone's own y axis.
    bones: tuple[BoneSettings, ...]
    colliders: tuple[frozenset[str], ...]  # The names of those that each bone meets.


@dataclass(frozen=True, eq=False)
class Part:
    """A bone of a ragdoll."""

    settings: PartSettings
    capsules: Table  # (n, 7) in the bone's own space: both ends, then the radius.


@dataclass(frozen=True)
class Hit:
    frame: int  # From the first.
    bone: int
    impulse: tuple[float, float, float]


@dataclass(frozen=True)
class Explosion:
    frame: int
    centre: tuple[float, float, float]
    speed: float
    radius: float

    def kicks(self, places: Points) -> Points:
        """The velocity that it adds at each."""
        arms = places - self.centre
        distances = np.maximum(np.linalg.norm(arms, axis=1, keepdims=True), max(self.radius, 1e-30))
        return unit_rows(arms) * self.speed * (self.radius / distances) ** 2


@dataclass(frozen=True, eq=False)
class Ragdoll(Body):
    """Channels "bones": (n, 4, 3) world transforms, "placement": (4, 3), the armature's,
    "strength" and "grip": (n,), and "blend" and "balance": (1,).

    Where a grip is not zero it also needs "pins": (n, 3), the places that hold the bones.
    """

    kind = "RAGDOLL"
    parents: Indices  # In any order. -1 for the hips, and for a root that follows them.
    hips: int
    rests: Transforms  # In the armature's space.
    parts: tuple[Part, ...]
    settings: RagdollSettings
    meets: frozenset[str]  # The names of colliders and of other ragdolls.
    release: int = 0  # In frames from the first.
    hits: tuple[Hit, ...] = ()
    explosions: tuple[Explosion, ...] = ()
    is_limp: bool = False  # A promise that its strength and blend stay 0.


@dataclass(frozen=True, eq=False)
class Layer:
    settings: LayerSettings
    weights: Floats
    paints: Mapping[str, Floats] = field(default_factory=dict)  # By the setting that names them.
    # Each is a collider of the stage. A muscle comes with its points in the rest pose.
    muscles: Mapping[str, Points] = field(default_factory=dict)
    pressers: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class Skeleton:
    """The bones that carry a skin, in their armature's space."""

    rests: Transforms  # Each bone lies along its y axis.
    lengths: Floats
    parents: Indices
    influences: tuple[tuple[Indices, Floats], ...]  # Each bone's vertices, and their weights.
    is_unsplined: Flags  # As a bendy bone, which is a spline already.


@dataclass(frozen=True, eq=False)
class Joins:
    """The vertices at which a skin meets the other meshes of its character."""

    character: str
    vertices: Indices
    labels: Indices  # Those that meet share one, within the character.
    is_held: Flags  # By a mesh that is not simulated.


@dataclass(frozen=True, eq=False)
class Skin(Body):
    """Channels "cage": (n, 3) world positions, and "strength": (layers,).

    Any layer but Jiggle needs triangles, and the channels "unposed": (n, 3), the rest pose in the
    mesh's own space, and "placement": (4, 3), from there to the world. A skeleton needs "poses":
    (bones, 4, 3) and "rig placement": (4, 3). Where the cage is more than linear skinning, a
    Skinning layer needs "linear" or "dual": the cage as it would be with that method.
    """

    kind = "SKIN"
    rest: Points  # Any pose in which seams are closed.
    size: float  # Of the character that it belongs to.
    layers: tuple[Layer, ...]
    triangles: Triangles = field(default_factory=lambda: np.empty((0, 3), np.int32))
    skeleton: Skeleton | None = None
    joins: Joins | None = None  # They need triangles too.


@dataclass(frozen=True, eq=False)
class Soft(Body):
    """Channel "cage": (n, 3) world positions."""

    kind = "SOFT"
    rest: Points  # Its pose on the frame of its release.
    triangles: Triangles
    settings: SoftSettings
    pins: Floats
    stiffening: Floats
    meets: frozenset[str]  # The names of colliders and of other bodies.
    release: int = 0  # In frames from the first.


@dataclass(frozen=True, eq=False)
class Cloth(Body):
    """Channel "cage": (n, 3) world positions."""

    kind = "CLOTH"
    rest: Points  # Its shape without strain, anywhere in the world.
    triangles: Triangles
    settings: ClothSettings
    meets: frozenset[str]  # The names of colliders and of other bodies.
    paints: Mapping[str, Floats] = field(default_factory=dict)  # By the setting that names them.
    seams: IndexTable = field(default_factory=lambda: np.empty((0, 2), np.int32))
    release: int = 0  # In frames from the first.
    diagonals: IndexTable = field(default_factory=lambda: np.empty((0, 2), np.int32))  # Of quads.
    # Its channel, and those of the colliders that wear it, with their rig at rest.
    fitting: Mapping[tuple[str, str], Points] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Hair(Body):
    """Its roots ride on the channel "surface" of `scalp_name`, which is a collider or itself."""

    kind = "HAIR"
    points: Points  # The groom on the first frame, strand after strand, from root to tip.
    starts: Indices  # Of each strand, and then the end of the last.
    scalp_name: str
    scalp: Points  # On the first frame.
    scalp_triangles: Triangles
    settings: HairSettings
    meets: frozenset[str]
    release: int = 0


@dataclass(frozen=True, eq=False)
class Rope(Body):
    """Channels "ends": (strands, 2, 3), where the ends are held, "lengths": (strands,), and
    "pins": (2,), 1 for an end that is held.
    """

    kind = "ROPE"
    strands: tuple[Strand, ...]
    settings: RopeSettings
    meets: frozenset[str]  # The names of colliders and of other ropes.
    load_radii: tuple[float, float] = (0.0, 0.0)  # Of the balls as which its loads meet colliders.


@dataclass(frozen=True, eq=False)
class Form:
    """A mesh at its true size. The bodies that share one share their shape."""

    name: str
    points: Points
    triangles: Triangles


@dataclass(frozen=True, eq=False)
class Rigid:
    """Without a form, it is only something to hold on to, and is never released."""

    name: str
    form: Form | None
    frame: Array  # (4, 3), without scale: from its form to the world, on the first frame.
    settings: RigidSettings
    meets: frozenset[str] | None = None  # The names of what it meets, or None for everything.
    release: int = 0  # In frames from the first.
    is_animated: bool = False


@dataclass(frozen=True, eq=False)
class Joint:
    name: str
    bodies: tuple[int, int]
    frame: Array  # (4, 3), without scale, on the first frame.
    settings: JointSettings


@dataclass(frozen=True, eq=False)
class Rigids(Body):
    """All the rigid bodies of a stage.

    Channels "frames": (n, 4, 3) for those that are animated, and "motors": (joints, 2), the speed
    and the greatest force of each.
    """

    kind = "RIGID"
    members: tuple[Rigid, ...]
    joints: tuple[Joint, ...] = ()
    explosions: tuple[Explosion, ...] = ()


@dataclass(frozen=True, eq=False)
class TiedRope(Rope):
    """A rope that holds rigid bodies, and is simulated with them."""

    kind = "RIGID"
    holders: tuple[str, str] = ("", "")  # The name of the rigid body at each end, if any.


@dataclass(frozen=True, eq=False)
class Emitter:
    name: str
    rows: slice  # Its points among those of its flow.
    triangles: Triangles  # Over its own points.
    role: str = "START"  # Or "INFLOW" or "DRAIN".
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    gives: tuple[float, float, float] = (1.0, 1.0, 0.0)  # Smoke's soot, heat and fuel.


@dataclass(frozen=True, eq=False)
class Flow(Body):
    """Channels "cage": (n, 3), the points of all its emitters, and "flows": (emitters,)."""

    rest: Points  # On the first frame.
    emitters: tuple[Emitter, ...]
    meets: frozenset[str]  # The names of colliders,
    floats: frozenset[str]  # and of the stage's rigid bodies that it pushes.
    most_bytes: float


@dataclass(frozen=True, eq=False)
class Liquid(Flow):
    kind = "LIQUID"
    settings: LiquidSettings


@dataclass(frozen=True, eq=False)
class Grains(Flow):
    kind = "GRAINS"
    settings: GrainsSettings


@dataclass(frozen=True, eq=False)
class Smoke(Flow):
    kind = "SMOKE"
    settings: SmokeSettings


@dataclass(frozen=True, eq=False)
class Ocean(Body):
    """Channel "cage": (n, 3) world positions. The box round `rest` is its tile."""

    kind = "OCEAN"
    rest: Points
    settings: OceanSettings
    floats: frozenset[str] = frozenset()
    period: float = 0.0  # After which it repeats, or 0.


@dataclass(frozen=True)
class Stage:
    """Bodies that advance side by side, with the colliders and fields that they feel."""

    bodies: tuple[Body, ...]
    colliders: tuple[Collider, ...] = ()
    fields: tuple[ForceField, ...] = ()


@dataclass(frozen=True)
class Scene:
    stages: tuple[Stage, ...]  # Each sees the results of those before it.
    frame_count: int
    frame_time: float  # Simulated seconds from one frame to the next.
    preroll: float = 0.0
    gravity: tuple[float, float, float] = EARTH_GRAVITY
    quality: str = "NORMAL"
    loop: bool = False
    travel: tuple[float, float, float] = (0.0, 0.0, 0.0)  # Of the whole scene, through the air.
