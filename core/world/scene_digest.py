"""Checksums of a scene, which tell whether the state of an earlier simulation still fits it."""

import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from ..model.scene import Collider, Scene
from ..model.source import Channel, Sample, Span
from ..settings.declare import Settings, Unit, specs

# The fields that a solver can take anew on any frame, or that no snapshot depends on.
_TUNABLE = {"paints", "weights", "fields", "explosions"}
_CIRCUMSTANTIAL = {"keys", "max_bytes"}  # These never count.


class SceneDigest(NamedTuple):
    layout: int  # If this is the same, a snapshot can be restored.
    whole: int  # If this is, the same animation gives the same result.


def digest_of(scene: Scene, numbering: tuple[int, ...]) -> SceneDigest:
    """The number of frames is left out, so that a bake can be lengthened.

    numbering: whatever says which instant each frame is, to the caller.
    """
    stages = _Walk().digest((scene.stages, numbering))
    timing = (scene.frame_time, scene.preroll, scene.gravity, scene.quality, scene.travel)
    own = _Walk().digest((*timing, scene.changing_gravity))
    return SceneDigest(stages.layout, _joined([stages.whole, own.whole]))


class SpanDigests:
    """Checksums of the spans of one stage, in their order. Each array is summed only once."""

    def __init__(self) -> None:
        self._samples: dict[int, tuple[Sample, int]] = {}  # By their ids.
        self._arrays: dict[Channel, tuple[Any, int]] = {}  # The last of each, with its sum.

    def of(self, span: Span) -> int:
        self._samples = {id(e): self._samples.get(id(e)) or (e, self._sum(e)) for e in span.samples}
        cuts = [(name, _array_sum(motion)) for name, motion in sorted(span.cuts.items())]
        return _joined([[self._samples[id(each)][1] for each in span.samples], cuts])

    def _sum(self, sample: Sample) -> int:
        total, known = 0, self._arrays
        for channel, values in sample.items():
            if channel not in known or known[channel][0] is not values:
                seed = zlib.crc32("".join(channel).encode(errors="surrogatepass"))
                known[channel] = values, zlib.crc32(values.ravel().view(np.uint8).data, seed)
            total += known[channel][1]
        return total


class _Walk:
    def __init__(self) -> None:
        self._known: dict[int, SceneDigest] = {}  # Thousands of bodies may share their parts.

    def digest(self, value: Any) -> SceneDigest:
        if isinstance(value, np.ndarray):
            return SceneDigest(total := _array_sum(value), total)
        if callable(value):
            return SceneDigest(total := getattr(value, "digest", 0), total)
        if is_dataclass(value) or isinstance(value, frozenset):
            if id(value) not in self._known:
                self._known[id(value)] = self._of_shared(value)
            return self._known[id(value)]
        if isinstance(value, Mapping):
            return self.digest(sorted(value.items()))
        if isinstance(value, tuple | list):
            layouts, wholes = zip((0, 0), *map(self.digest, value), strict=True)
            return SceneDigest(_joined(layouts), _joined(wholes))
        return SceneDigest(total := _joined(value), total)

    def _of_shared(self, value: Any) -> SceneDigest:
        if isinstance(value, frozenset):
            return SceneDigest(total := _joined(sorted(value)), total)
        names = [each.name for each in fields(value) if each.name not in _CIRCUMSTANTIAL]
        free = _TUNABLE | ({"rest"} if isinstance(value, Collider) else set())
        if isinstance(value, Settings):
            own = specs(type(value)).items()
            free = {name for name, spec in own if spec.keyable or spec.unit is Unit.VERTEX_GROUP}
        parts = {name: self.digest(getattr(value, name)) for name in names}
        layouts = [each.layout for name, each in parts.items() if name not in free]
        return SceneDigest(_joined(layouts), _joined([each.whole for each in parts.values()]))


def _array_sum(values: Any) -> int:
    return zlib.crc32(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data, values.size)


def _joined(value: Any) -> int:
    return zlib.crc32(ascii(value).encode())
