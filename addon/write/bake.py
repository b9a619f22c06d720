"""What can be done with a bake that is in the scene."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from ..blender import tags
from ..blender.transaction import Transaction
from ..blender.types import Struct


class Bake(ABC):
    keep_reason = ""  # Why it must be kept, as the end of a sentence. See `detect_edits`.

    @property
    @abstractmethod
    def muted(self) -> bool: ...

    @abstractmethod
    def mute(self) -> None: ...

    @abstractmethod
    def unmute(self) -> None: ...

    @abstractmethod
    def remove(self) -> None:
        """Whatever the artist has done to it."""

    @abstractmethod
    def keep(self) -> str:
        """Mute it, and leave it to the artist for good. Returns where they will find it."""

    def record_baseline(self) -> None:  # noqa: B027
        """Record how it is now, unless it has such a record. Later changes are the artist's."""

    def detect_edits(self, transaction: Transaction) -> None:  # noqa: B027
        """Before it is set aside for good: find out what the artist has made their own."""

    def retire(self, transaction: Transaction) -> Iterator[str]:
        """Remove it, but for what is claimed. Yields a message for each thing that it keeps."""
        if self.keep_reason:
            yield f"its last bake is kept {self.keep()}, because {self.keep_reason}"
        else:
            self.remove()

    def set_aside(self, transaction: Transaction) -> None:
        """Stop having any effect, unless the transaction fails."""
        if not self.muted:
            self.mute()
            transaction.on_failure(self.unmute)


class ModifierBake(Bake):
    def __init__(self, modifier: Struct) -> None:
        self.modifier = modifier

    @property
    def muted(self) -> bool:
        return not (self.modifier.show_viewport or self.modifier.show_render)

    def mute(self) -> None:
        self.modifier.show_viewport = self.modifier.show_render = False

    def unmute(self) -> None:
        self.modifier.show_viewport = self.modifier.show_render = True

    def remove(self) -> None:
        self.modifier.id_data.modifiers.remove(self.modifier)

    def detect_edits(self, transaction: Transaction) -> None:
        is_retimed = getattr(self.modifier, "frame_scale", 1.0) != 1.0
        if is_retimed or not self.modifier.name.startswith("physbake"):
            self.keep_reason = self.keep_reason or "you changed its modifier"

    def keep(self) -> str:
        self.mute()
        own = self.modifier.name
        self.modifier.name = tags.KEPT + ("" if own.startswith("physbake") else f" {own}")
        return f'in the disabled modifier "{self.modifier.name}"'
