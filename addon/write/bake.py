"""What can be done with a bake that is in the scene."""

from abc import ABC, abstractmethod

from ..bpy_types import Struct
from ..transaction import Transaction


class Bake(ABC):
    @property
    @abstractmethod
    def muted(self) -> bool: ...

    @abstractmethod
    def mute(self) -> None: ...

    @abstractmethod
    def unmute(self) -> None: ...

    @abstractmethod
    def remove(self) -> None: ...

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
