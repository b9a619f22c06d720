"""What can be done with a bake that is in the scene."""

from abc import ABC, abstractmethod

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
