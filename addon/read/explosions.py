"""Reading explosions, each of which throws the bodies round it on one frame."""

from collections.abc import Sequence

from ...core.arrays import Array
from ...core.model.scene import Explosion
from ...core.settings.explosion import ExplosionSettings
from ...core.steps import Steps
from ..blender.evaluator import Evaluator
from ..blender.types import Object
from .base import BodyReader, Reader
from .context import BakeContext


def explosion_readers(bodies: Sequence[BodyReader]) -> list["ExplosionReader"]:
    """A reader for each explosion in the bake's range that any of a stage's bodies feels."""
    context, felt = bodies[0].context, {body: body.explosions() for body in bodies}
    readers = []
    for obj in sorted(set().union(*felt.values()), key=lambda each: each.name_full):
        spared = frozenset(body.name for body in bodies if obj not in felt[body])
        reader = ExplosionReader(obj, context, spared)
        if context.samples * reader.settings.frame in context.frames:
            readers.append(reader)
        else:
            cause = f"it throws nothing, because its Frame, {reader.settings.frame}, is not baked"
            context.warn_once(obj, f"{cause}. Choose one in the bake's range")
    return readers


class ExplosionReader(Reader[Explosion]):
    def __init__(self, obj: Object, context: BakeContext, spared: frozenset[str]) -> None:
        super().__init__(obj, context)
        self.settings = context.read(ExplosionSettings, obj.physbake.explosion, "Explosion")
        self._spared = spared

    def watch(self, evaluator: Evaluator) -> None:
        evaluator.want_transform(self.obj)

    def describe(self, evaluator: Evaluator) -> Steps[Explosion]:
        settings, first = self.settings, self.context.frames[0]
        evaluator.go_to(frame := self.context.samples * settings.frame)
        x, y, z = self.context.placement(evaluator, self.obj, frame)[3]
        evaluator.go_to(first)
        yield 0.0
        blast = (settings.speed, settings.radius, self._spared)
        return Explosion(frame - first, (x, y, z), *blast)

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        return {}
