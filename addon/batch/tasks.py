"""The task that a worker is sent, and the result that it returns. Both travel as JSON."""

from dataclasses import dataclass, field
from typing import Any

from ... import __version__


@dataclass(frozen=True)
class Task:
    action: str  # "bake", "check" or "sheet".
    name: str  # For messages: the input as it was given, and the values of its variation.
    input: str  # Paths are absolute, since a worker may have another working folder.
    output: str = ""
    variation: dict[str, str] = field(default_factory=dict)
    assignments: list[str] = field(default_factory=list)
    scene: str | None = None
    frames: list[int] | None = None
    clips: bool = False
    exports: list[str] = field(default_factory=list)
    engine: str = "PLAIN"
    trusts_scripts: bool = False
    resumes: bool = False
    overwrites: bool = False  # It may replace files that physbake did not write.
    measures: bool = False  # It measures the quality, for a report.
    threads: int = 0  # At 0, the cores are divided among the workers.
    timeout: float | None = None
    checkpoint_seconds: float = 0.0
    # For a contact sheet: the label and the baked file of each row.
    rows: list[list[str]] = field(default_factory=list)
    version: str = __version__

    def settings(self) -> list[Any]:
        """The fields that can change the output."""
        chosen = (self.assignments, self.scene, self.frames, self.clips, self.trusts_scripts)
        return [*chosen, sorted(self.exports), self.engine, self.version]


@dataclass
class Result:
    status: str  # "done", "skipped", "failed" or "pending".
    error: str | None = None
    traceback: str | None = None  # Only for an internal error.
    messages: list[str] = field(default_factory=list)  # For the terminal only.
    warnings: list[str] = field(default_factory=list)
    objects: list[dict[str, Any]] = field(default_factory=list)
    exports: list[str] = field(default_factory=list)
    seconds: float = 0.0
    bytes: int | None = None
    resumed_steps: int = 0
    blender: str | None = None
    peak_memory: int | None = None
