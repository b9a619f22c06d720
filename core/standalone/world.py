"""`physbake.core.World`: simulating bodies of any kinds from plain arrays, without Blender."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Points
from ..errors import BakeError
from ..geometry.checks import checked_mesh
from ..geometry.normals import unit_rows
from ..model.attachment import Attachment, Side
from ..model.scene import Scene, Stage
from ..model.source import ArraySource
from ..settings.declare import specs
from ..settings.joint import JointSettings
from ..settings.timing import EARTH_GRAVITY
from ..world.kinds import KINDS
from ..world.simulation import simulate
from .bodies import LINES, SEGMENTED, SINGLE_MESHES, Assembled, Given, checked_settings

_MAX_VALUES = 10**9  # The most coordinates in the result of `motion_of`, which then takes 8 GB.
_BLENDER_ONLY = {"body_a", "body_b", "bone_a", "bone_b", "collide"}  # Of a joint's settings.


class World:
    """Bodies that meet each other. Units are SI. Input that it cannot use raises ValueError."""

    def __init__(self, fps: float = 24.0, gravity: ArrayLike = EARTH_GRAVITY) -> None:
        if not 0.0 < fps < np.inf:
            raise ValueError("Use a positive fps")
        x, y, z = _vector(gravity, "gravity")
        self._fps, self._gravity = fps, (x, y, z)
        self._given: dict[str, Given] = {}
        self._attachments: list[Attachment] = []

    def add(self, kind: str, points: ArrayLike, cells: ArrayLike = (), **settings: Any) -> str:
        """Add a body, and return its name.

        points: (n, 3), or (frames, n, 3) for an animation.
        cells: triangles, or (head, tail) pairs for bones and hair. A rope has none.
        """
        with _as_value_errors():
            checked, extras = checked_settings(kind, settings)
        rows = np.array(points, np.float64, order="C", ndmin=3)
        if rows.ndim != 3 or rows.shape[2] != 3 or rows.shape[1] < 2 or not np.isfinite(rows).all():
            raise ValueError("Give finite points, as (n, 3) or (frames, n, 3)")
        corners = np.asarray(cells)
        if kind in SEGMENTED:
            if corners.shape[1:] != (2,):
                raise ValueError(f"Give {kind} its cells as pairs of points")
            corners = checked_mesh(rows[0], corners[:, [0, 1, 1]])[1][:, :2]
        elif kind not in LINES:
            corners = checked_mesh(rows[0], corners)[1]
        name = f"{kind.lower()} {len(self._given)}"
        self._given[name] = Given(name, kind, rows, corners, checked, extras)
        return name

    def join(
        self, a: str | None, b: str, at: ArrayLike, axis: ArrayLike = (0, 0, 1), **settings: Any
    ) -> None:
        """Add a joint at a place. If `a` is None, it holds `b` to the world.

        A distance joint's second end is the mean of `b`'s points.
        """
        for name in (b, *filter(None, [a])):
            if name not in self._given or "JOINT" not in KINDS[self._given[name].kind].meets:
                raise ValueError(f"A joint cannot hold {name!r}")
        if unknown := settings.keys() - (specs(JointSettings).keys() - _BLENDER_ONLY):
            raise ValueError(f"A joint cannot take {', '.join(sorted(unknown))} here")
        with _as_value_errors():
            checked = JointSettings(**settings)
        if not (z := unit_rows(_vector(axis, "axis"))).any():
            raise ValueError("The axis needs a length")
        x = unit_rows(np.cross(np.eye(3)[abs(z).argmin()], z))
        frames = np.array([[x, np.cross(z, x), z, _vector(at, "at")]] * 2)
        if checked.type == "DISTANCE":
            frames[1, 3] = self._given[b].points[0].mean(axis=0)
        sides = (Side(a or "", frames[0, 3]), Side(b, frames[1, 3]))
        self._attachments.append(
            Attachment(f"joint {len(self._attachments)}", sides, frames, checked)
        )

    def steps(self, frames: int) -> Iterator[dict[str, Points]]:
        """Simulate from the start. Yields each body's points, by its name, on each frame."""
        if frames < 1 or any(1 < len(each.points) < frames for each in self._given.values()):
            raise ValueError("Use a positive number of frames, and no more than an animation has")
        stage = Assembled(frames, frozenset(self._given))
        for given in self._given.values():
            stage.add(given)
        for joint in self._attachments:
            controls = [joint.settings.controls()]
            stage.animate(joint.name, frames=[[np.eye(4, 3)] * 2], controls=controls)
        parts = (stage.all_bodies(), tuple(stage.colliders), (), (), tuple(self._attachments))
        scene = Scene((Stage(*parts),), frames, 1.0 / self._fps, gravity=self._gravity)
        with _as_value_errors():
            for frame in simulate(scene, ArraySource(stage.channels)):
                yield {
                    name: read(frame.tracks, frame.number) for name, read in stage.readers.items()
                }


def motion_of(
    kind: str,
    vertices: ArrayLike,
    triangles: ArrayLike,
    frames: int,
    fps: float,
    colliders: Sequence[tuple[ArrayLike, ArrayLike]],
    settings: dict[str, Any],
) -> Array:
    """The (frames, n, 3) positions of one mesh. `physbake.core.simulate` has the arguments."""
    if kind not in SINGLE_MESHES:
        raise ValueError(f"Use the kind {' or '.join(SINGLE_MESHES)}")
    world = World(fps)
    mesh = world.add(kind, vertices, triangles, **settings)
    if frames * 3 * np.shape(vertices)[-2] > _MAX_VALUES:
        raise ValueError(f"Ask for at most {_MAX_VALUES // 3:,} vertices times frames")
    for collider in colliders:
        world.add("COLLIDER", *collider)
    return np.array([frame[mesh] for frame in world.steps(frames)])


def _vector(values: ArrayLike, name: str) -> Array:
    vector = np.array(values, np.float64)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise ValueError(f"Give {name} as three finite numbers")
    return vector


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except BakeError as error:
        raise ValueError(str(error)) from None
