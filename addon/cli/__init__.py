"""The command line, for `physbake` from pip and for `blender --command physbake`.

Nothing here imports bpy until a command runs, so `--help` is instant and works without it.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from ..blender import changes
from .arguments import parse

INTERRUPTED = 130  # The shell's exit status after Ctrl-C: 128 + SIGINT.


def main(argv: Sequence[str]) -> int:
    """Run a command. Returns 0 on success, 1 if anything failed, and 2 for invalid arguments."""
    try:
        options = parse(argv)
    except SystemExit as leaving:  # Inside Blender, raising it would lose the exit status.
        return int(leaving.code or 0)
    is_remote = getattr(options, "scheduler", None)
    if "bpy" not in sys.modules and find_spec("bpy") is None and not is_remote:
        print(
            "physbake: Blender's Python module exists only for Python 3.11 and 3.13. Install "
            "physbake with one of those, or run `blender --background --command physbake`.",
            file=sys.stderr,
        )
        return 1
    try:
        if options.command in {"bake", "check"}:  # Only their workers need bpy.
            return import_module(".batch", __package__).run(options)
        if options.command == "clean":
            return import_module(".clean", __package__).run(options)
        import_module("...", __package__).register()
        with changes.quietly():
            return import_module(f".{options.command}", __package__).run(options)
    except KeyboardInterrupt:
        print("physbake: interrupted", file=sys.stderr)
        return INTERRUPTED


def run() -> None:
    sys.exit(main(sys.argv[1:]))
