"""How good a result is: its worst penetration, stretch and volume over all frames."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Array, Flags, Points, Triangles
from .collision.intrusion import deepen
from .collision.surfaces import MovingColliders
from .geometry.normals import enclosed_volume
from .geometry.polyline import lengths_of
from .geometry.transforms import turned
from .geometry.weld import diagonal, is_closed
from .scene import Body, Cloth, Grains, Hair, Liquid, Ragdoll, Rig, Rigids, Rope, Scene, Skin, Soft
from .source import Sample, Source, Span
from .tracks import Frame, Tracks


@dataclass
class Quality:
    """None where a figure has no meaning."""

    penetration: float | None = None  # In metres, into colliders.
    stretch: float | None = None  # As a share.
    least_volume: float | None = None  # As shares of the volume without the simulation.
    most_volume: float | None = None

    def worsen(self, name: str, value: float, worst: Callable[..., float] = max) -> None:
        known = getattr(self, name)
        setattr(self, name, float(value if known is None else worst(known, value)))


class Gauge:
    """It stands between a simulation and its source, and is shown each frame."""

    def __init__(self, scene: Scene, source: Source) -> None:
        self.qualities: dict[str, Quality] = defaultdict(Quality)  # By a body's or member's name.
        self._source = source
        self._samples: dict[tuple[int, int], Sample] = {}
        self._colliders = [MovingColliders(stage.colliders) for stage in scene.stages]
        self._subjects = [
            [subject for body in stage.bodies for subject in _subjects_of(body)]
            for stage in scene.stages
        ]

    def read(self, stage: int, frame: int, earlier: Tracks) -> Sample:
        sample = self._samples[stage, frame] = self._source.read(stage, frame, earlier)
        return sample

    def add(self, frame: Frame) -> None:
        for stage, colliders in enumerate(self._colliders if frame.number >= 0 else ()):
            sample = self._samples.pop((stage, frame.number))
            colliders.move(Span([sample], 0, 0.0, 1.0))
            for subject in self._subjects[stage]:
                track = frame.tracks[subject.body.name]
                subject.measure(track, sample, colliders, self.qualities)


class _Subject:
    """One body, or rigid bodies of the same form."""

    def __init__(self, body: Any, meets: frozenset[str] | None) -> None:
        self.body, self._meets, self._names = body, meets, [body.name]
        self._trails: dict[int, tuple[Points, Points]] = {}  # By collider.

    def free_points(self, track: Any, sample: Sample, quality: Quality) -> Array:
        """Those that the solver may move, which it also rates for stretch and volume."""
        raise NotImplementedError

    def measure(
        self, track: Any, sample: Sample, colliders: MovingColliders, qualities: dict[str, Quality]
    ) -> None:
        points = self.free_points(track, sample, qualities[self._names[0]]).reshape(-1, 3)
        points, depths = np.ascontiguousarray(points, np.float64), np.zeros(len(points))
        for index, name in enumerate(colliders.names):
            if self._meets is None or name in self._meets:
                centre = colliders.curves_of(index)[0].mean(axis=0)
                arms, backs = self._trails.get(index) or (points - centre, np.zeros_like(points))
                deepen(colliders.surfaces_at(0.0), index, arms + centre, points, backs, depths)
                self._trails[index] = points - centre, backs
        deepest = depths.reshape(len(self._names), -1).max(axis=1, initial=0.0)
        for name, depth in zip(self._names, deepest, strict=True):
            qualities[name].worsen("penetration", depth)


class _Mesh(_Subject):
    def __init__(self, body: Skin | Soft | Cloth, meets: frozenset[str], is_free: Flags) -> None:
        super().__init__(body, meets)
        self._is_free = is_free
        edges = _edges_of(body.triangles, body.diagonals if isinstance(body, Cloth) else None)
        lengths = _lengths(body.rest, edges)
        is_real = lengths > 1e-5 * diagonal(body.rest)
        self._edges, self._lengths = edges[is_real], lengths[is_real]
        is_solid = len(body.triangles) and is_closed(body.rest, body.triangles)
        self._volume = enclosed_volume(body.rest, body.triangles) if is_solid else 0.0

    def free_points(self, track: Any, sample: Sample, quality: Quality) -> Array:
        body, lengths, volume = self.body, self._lengths, self._volume
        cage = sample[body.name, "cage"]
        points = cage + track.offsets
        if isinstance(body, Skin):  # What the animation does to it is not the simulation's.
            lengths = np.maximum(lengths, _lengths(cage, self._edges))
            volume = volume and enclosed_volume(cage, body.triangles)
        if len(lengths):
            quality.worsen("stretch", max((_lengths(points, self._edges) / lengths).max() - 1, 0))
        if abs(volume) > 1e-9 * lengths.max(initial=0.0) ** 3:
            share = enclosed_volume(points, body.triangles) / volume
            quality.worsen("least_volume", share, min)
            quality.worsen("most_volume", share)
        return points[self._is_free]


class _Bones(_Subject):
    def __init__(self, body: Rig | Ragdoll, meets: frozenset[str], bones: Array, ends: Array):
        super().__init__(body, meets)
        self._bones, self._ends = bones, ends

    def free_points(self, track: Any, sample: Sample, quality: Quality) -> Array:
        transforms = track.transforms[self._bones]
        return turned(transforms, self._ends) + transforms[:, 3]


class _Rope(_Subject):
    def free_points(self, track: Any, sample: Sample, quality: Quality) -> Array:
        counts = np.array([len(strand.points) for strand in self.body.strands])
        firsts = np.cumsum(counts) - counts
        reached = np.add.reduceat(np.append(lengths_of(track.points), 0.0) * ~track.gaps, firsts)
        quality.worsen("stretch", max((reached / sample[self.body.name, "lengths"]).max() - 1, 0))
        return np.delete(track.points, [*firsts, *(firsts + counts - 1)], axis=0)


class _Hair(_Subject):
    def free_points(self, track: Any, sample: Sample, quality: Quality) -> Array:
        roots, rest = self.body.starts[:-1], lengths_of(self.body.points)
        is_real = rest > 0.0
        is_real[roots[1:] - 1] = False
        shares = lengths_of(track.points)[is_real] / rest[is_real]
        quality.worsen("stretch", shares.max(initial=1.0) - 1.0)
        return np.delete(track.points, roots, axis=0)


class _Solids(_Subject):
    def __init__(self, body: Rigids, rows: list[int]) -> None:
        solids = [member for member in body.members if member.form]
        first = solids[rows[0]]
        super().__init__(body, first.meets)
        assert first.form
        self._names, self._rows = [solids[row].name for row in rows], rows
        self._points = first.form.points

    def free_points(self, track: Any, sample: Sample, quality: Quality) -> Array:
        frames = track.frames[self._rows]
        return self._points @ frames[:, :3] + frames[:, 3:]


class _Particles(_Subject):
    def __init__(self, body: Liquid | Grains) -> None:
        super().__init__(body, body.meets)
        self._is_steady, self._volume = all(each.role == "START" for each in body.emitters), 0.0

    def measure(
        self, track: Any, sample: Sample, colliders: MovingColliders, qualities: dict[str, Quality]
    ) -> None:
        """A closed collider may be its tank, so it has no penetration."""
        quality = qualities[self.body.name]
        if self._is_steady and len(track.quads):
            triangles = track.quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
            volume = enclosed_volume(track.points, triangles)
            self._volume = self._volume or volume
            quality.worsen("least_volume", volume / self._volume, min)
            quality.worsen("most_volume", volume / self._volume)


def _subjects_of(body: Body) -> Iterator[_Subject]:
    match body:
        case Skin():
            met = frozenset().union(*(layer.pressers for layer in body.layers))
            yield _Mesh(body, met, np.ones(len(body.rest), bool))
        case Soft():
            yield _Mesh(body, body.meets, body.pins < 1.0)
        case Cloth():
            pins = body.paints.get("pin_group", np.zeros(len(body.rest)))
            yield _Mesh(body, body.meets, pins < 1.0)
        case Rig():
            tails = body.lengths[:, None] * (0.0, 1.0, 0.0)
            yield _Bones(body, frozenset().union(*body.colliders), np.arange(len(tails)), tails)
        case Ragdoll():
            counts = [2 * len(part.capsules) for part in body.parts]
            ends = np.concatenate([part.capsules[:, :6].reshape(-1, 3) for part in body.parts])
            yield _Bones(body, body.meets, np.repeat(np.arange(len(counts)), counts), ends)
        case Rope():
            yield _Rope(body, body.meets)
        case Hair():
            yield _Hair(body, body.meets)
        case Liquid() | Grains():
            yield _Particles(body)
        case Rigids():
            alike = defaultdict(list)
            for row, member in enumerate(each for each in body.members if each.form):
                alike[member.form, member.meets].append(row)
            yield from (_Solids(body, rows) for rows in alike.values())


def _edges_of(triangles: Triangles, without: Array | None) -> Array:
    def keys(pairs: Array) -> Array:
        return pairs.min(axis=1).astype(np.int64) << 32 | pairs.max(axis=1)

    found = np.unique(keys(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)))
    found = found if without is None else np.setdiff1d(found, keys(without))
    return np.stack([found >> 32, found & 0xFFFFFFFF], axis=1)


def _lengths(points: Points, edges: Array) -> Array:
    return np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
