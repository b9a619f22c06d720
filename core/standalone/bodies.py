"""Making a body of any kind from plain arrays, for `physbake.core.World`.

Every body is given as points and cells, which are triangles or segments, and comes back as points.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, IndexTable, Points
from ..convex.rigid_pieces import pieces_of
from ..geometry.normals import unit_rows
from ..geometry.polyline import Strand, lengths_of
from ..geometry.transforms import transform_points
from ..geometry.weld import diagonal
from ..model.cloth import Cloth
from ..model.fluid import Emitter, Grains, Liquid, Smoke
from ..model.hair import Hair
from ..model.jiggle import Rig
from ..model.ocean import Ocean
from ..model.ragdoll import Part, Ragdoll
from ..model.rigid import Form, Rigid, Rigids
from ..model.rope import Rope
from ..model.scene import Body, Collider
from ..model.skin import Layer, Skin
from ..model.soft import Soft
from ..model.source import Channel
from ..model.tracks import Tracks
from ..settings.declare import Settings, Unit, specs
from ..settings.jiggle import BoneSettings
from ..settings.ragdoll import PartSettings
from ..settings.skin import JiggleLayerSettings
from ..world.kinds import KINDS

_RIGIDS = "\0rigid bodies"
_MAX_FLUID_BYTES = 8e9
_MIN_SMOKE = 0.05  # The density from which a cell of smoke counts as a point.
_DEFAULT_RADIUS = 0.15  # Of a ragdoll's capsules, in lengths of its mean bone.
# What each kind takes beside its declared settings.
_EXTRAS = {
    "SOFT": {"pins"},
    "CLOTH": {"pins"},
    "ROPE": {"start", "end"},
    "RAGDOLL": {"radius"},
}
_SETTINGS = {"JIGGLE": BoneSettings, "SKIN": JiggleLayerSettings}  # In place of the object's own.
SEGMENTED = {"RAGDOLL", "JIGGLE", "HAIR"}  # Their cells are pairs of points.
LINES = {"ROPE"}  # They have no cells.


class Given(NamedTuple):
    """One body, as the caller gave it."""

    name: str
    kind: str
    points: Array  # (frames, n, 3), where a still body has one frame.
    cells: IndexTable
    settings: Any
    extras: dict[str, Any]


def checked_settings(kind: str, values: dict[str, Any]) -> tuple[Settings, dict[str, Any]]:
    """A kind's settings from keyword arguments, and its extras."""
    if kind not in _BUILDERS:
        raise ValueError(f"The kind must be one of {', '.join(_BUILDERS)}")
    group = _SETTINGS.get(kind, KINDS[kind].settings)
    in_blender = (Unit.VERTEX_GROUP, Unit.ATTRIBUTE, Unit.SHAPE_KEY, Unit.OBJECT, Unit.COLLECTION)
    usable = {name for name, spec in specs(group).items() if spec.unit not in in_blender}
    usable -= {"release_frame", "enabled"}
    extras = {name: values[name] for name in values.keys() & _EXTRAS.get(kind, set())}
    if unknown := values.keys() - usable - extras.keys():
        raise ValueError(f"{kind} cannot take {', '.join(sorted(unknown))} here")
    own = {name: values[name] for name in values.keys() - extras.keys()}
    return group(**own, **({"enabled": True} if group is BoneSettings else {})), extras


@dataclass
class Assembled:
    """A stage in the making. A reader turns a frame's tracks and number into a body's points."""

    frames: int
    names: frozenset[str]
    bodies: list[Body] = field(default_factory=list)
    colliders: list[Collider] = field(default_factory=list)
    rigids: list[Rigid] = field(default_factory=list)
    channels: dict[Channel, Array] = field(default_factory=dict)
    readers: dict[str, Callable[[Tracks, int], Points]] = field(default_factory=dict)

    def add(self, given: Given) -> None:
        _BUILDERS[given.kind](self, given)

    def all_bodies(self) -> tuple[Body, ...]:
        rigids = [Rigids(_RIGIDS, tuple(self.rigids), pieces_of)] if self.rigids else []
        return (*rigids, *self.bodies)

    def animate(self, name: str, **channels: Any) -> None:
        """Each channel has a row for each frame, or one for all."""
        for key, rows in channels.items():
            values = np.asarray(rows, np.float64)
            values = np.repeat(values, self.frames, axis=0) if len(values) == 1 else values
            self.channels[name, key] = values[: self.frames]

    def add_mesh(self, body: Body, given: Given, **channels: Any) -> None:
        """Add a body whose track is offsets from its animation."""
        self.bodies.append(body)
        self.animate(name := body.name, cage=given.points, **channels)
        self.readers[name] = lambda tracks, at: self.channels[name, "cage"][at] + tracks[name][0]

    def add_points(self, body: Body, **channels: Any) -> None:
        """Add a body whose track is its points."""
        self.bodies.append(body)
        self.animate(name := body.name, **channels)
        self.readers[name] = lambda tracks, _: tracks[name][0]


def _pins_of(given: Given) -> Floats:
    count, pins = given.points.shape[1], given.extras.get("pins")
    weights = np.zeros(count) if pins is None else np.array(pins, np.float64)
    if weights.shape != (count,) or not ((weights >= 0.0) & (weights <= 1.0)).all():
        raise ValueError("Give pins a weight from 0 to 1 for each vertex")
    return weights


def _collider(stage: Assembled, given: Given) -> None:
    stage.colliders.append(Collider(given.name, given.points[0], given.cells, given.settings))
    stage.animate(given.name, surface=given.points)


def _cloth(stage: Assembled, given: Given) -> None:
    name, _, points, cells, settings, _ = given
    paints = {"pin_group": _pins_of(given)}
    stage.add_mesh(Cloth(name, points[0], cells, settings, stage.names, paints), given)


def _soft(stage: Assembled, given: Given) -> None:
    (name, _, points, cells, settings, _), pins = given, _pins_of(given)
    stage.add_mesh(
        Soft(name, points[0], cells, settings, stage.names, 0, {"pin_group": pins}), given
    )


def _skin(stage: Assembled, given: Given) -> None:
    rest = given.points[0]
    layers = (Layer(given.settings, np.ones(len(rest))),)
    stage.add_mesh(Skin(given.name, rest, diagonal(rest), layers), given, strength=[[1.0]])


def _ocean(stage: Assembled, given: Given) -> None:
    stage.add_mesh(Ocean(given.name, given.points[0], given.settings, stage.names), given)


def _rigid(stage: Assembled, given: Given) -> None:
    name, rest, row = given.name, given.points[0], len(stage.rigids)
    stage.rigids.append(Rigid(name, Form(name, rest, given.cells), np.eye(4, 3), given.settings))
    stage.readers[name] = lambda tracks, _: transform_points(tracks[_RIGIDS][0][row], rest)


def _rope(stage: Assembled, given: Given) -> None:
    name, _, points, _, settings, extras = given
    holders, lengths = (extras.get("start", ""), extras.get("end", "")), lengths_of(points[0])
    if not {*holders} <= {"", *stage.names}:
        raise ValueError("A rope's start and end must be bodies of its world")
    meets = stage.names - {*holders} | {each.name for each in stage.rigids}
    rope = Rope(name, (Strand(points[0], lengths),), settings, meets, holders=holders)
    length = settings.length or lengths.sum() * (1.0 + settings.slack)
    pins = [(settings.pin_start, settings.pin_end)]
    stage.add_points(rope, ends=points[:, None, [0, -1]], lengths=[[length]], pinned=pins)


def _hair(stage: Assembled, given: Given) -> None:
    """Its roots follow the mean motion of its points."""
    name, _, points, cells, settings, _ = given
    if (cells[:, 1] != cells[:, 0] + 1).any():
        raise ValueError("Each segment of hair must join a point to the next one")
    starts = np.append(np.setdiff1d(cells[:, 0], cells[:, 1]), points.shape[1]).astype(np.int32)
    scalp, triangle = np.eye(3) + points.mean(axis=1, keepdims=True), np.arange(3, dtype=np.int32)
    hair = Hair(name, points[0], starts, name, scalp[0], triangle[None], settings, stage.names)
    stage.add_points(hair, surface=scalp)


def _flow(model: Any) -> Callable[[Assembled, Given], None]:
    def build(stage: Assembled, given: Given) -> None:
        name, _, points, cells, settings, _ = given
        role = "INFLOW" if getattr(settings, "inflow", False) else "START"
        emission = (settings.soot, 1.0, settings.fuel) if model is Smoke else (1.0, 1.0, 0.0)
        emitter = Emitter(name, slice(0, points.shape[1]), cells, role, settings.velocity, emission)
        body = model(name, points[0], (emitter,), stage.names, _MAX_FLUID_BYTES, settings)
        stage.add_points(body, cage=points, flows=[[settings.flow]])
        if model is Smoke:
            stage.readers[name] = lambda tracks, _: _smoke_cells(*tracks[name])

    return build


def _smoke_cells(blocks: Array, values: Array, placement: Floats) -> Points:
    cells = np.argwhere(values[..., 0] > _MIN_SMOKE)
    return placement[:3] + (4 * blocks[cells[:, 0]] + cells[:, 1:] + 0.5) * placement[3]


def _bones_of(stage: Assembled, given: Given) -> tuple[Array, Array]:
    """The bones' transforms on each frame, and their parents. It also sets the body's reader."""
    name, (heads, tails), rest = given.name, given.cells.T, given.points[0]
    owner_of = np.full(len(rest), -1, np.int32)
    owner_of[tails] = range(len(tails))
    if len(set(tails)) < len(tails) or (owner_of[heads] >= range(len(heads))).any():
        raise ValueError("List each bone as (head, tail) after its parent, with a tail of its own")
    along = given.points[:, tails] - given.points[:, heads]
    if not (lengths := np.linalg.norm(along, axis=2, keepdims=True)).all():
        raise ValueError("Every bone needs a length")
    across = unit_rows(np.cross(along, np.eye(3)[abs(along[0]).argmin(axis=1)]))
    axes = [across * lengths, along, np.cross(across, along), given.points[:, heads]]

    def read(tracks: Tracks, _: int) -> Points:
        bones, points = tracks[name][0], rest.copy()
        points[heads], points[tails] = bones[:, 3], bones[:, 3] + bones[:, 1]
        return points

    stage.readers[name] = read
    return np.stack(axes, axis=2), owner_of[heads]


def _ragdoll(stage: Assembled, given: Given) -> None:
    """Its first bone is the hips, and any other without a parent hangs from that."""
    (bones, parents), settings = _bones_of(stage, given), given.settings
    parents[1:] = np.maximum(parents[1:], 0)
    lengths = np.linalg.norm(bones[0, :, 1], axis=1)
    radii = given.extras.get("radius", _DEFAULT_RADIUS * lengths.mean()) / lengths
    if not (np.isfinite(radii) & (radii > 0.0)).all():
        raise ValueError("Give the ragdoll a positive radius, or one for each bone")
    parts = tuple(Part(PartSettings(True), np.array([[0, 0, 0, 0, 1, 0, r]], float)) for r in radii)
    stage.bodies.append(Ragdoll(given.name, parents, 0, bones[0], parts, settings, stage.names))
    controls = {"blend": [[settings.blend]], "balance": [[settings.balance]]}
    strength = np.full((1, len(parts)), settings.strength)
    stage.animate(given.name, bones=bones, placement=[np.eye(4, 3)], strength=strength, **controls)


def _jiggle(stage: Assembled, given: Given) -> None:
    (bones, parents), count = _bones_of(stage, given), len(given.cells)
    each_bone = (np.ones(count), (given.settings,) * count, (stage.names,) * count)
    stage.bodies.append(Rig(given.name, parents, *each_bone))
    stage.animate(given.name, bones=bones, blend=np.full((1, count), given.settings.blend))


_BUILDERS: dict[str, Callable[[Assembled, Given], None]] = {
    "COLLIDER": _collider,
    "RIGID": _rigid,
    "RAGDOLL": _ragdoll,
    "JIGGLE": _jiggle,
    "SKIN": _skin,
    "SOFT": _soft,
    "CLOTH": _cloth,
    "HAIR": _hair,
    "ROPE": _rope,
    "LIQUID": _flow(Liquid),
    "GRAINS": _flow(Grains),
    "SMOKE": _flow(Smoke),
    "OCEAN": _ocean,
}
SINGLE_MESHES = ("CLOTH", "SOFT")  # The kinds that `physbake.core.simulate` takes.
