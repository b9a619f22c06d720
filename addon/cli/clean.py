"""The command `physbake clean`, which deletes unused caches. It does not need Blender."""

import sys
from argparse import Namespace
from pathlib import Path

from ...core.errors import BakeError
from ..blender.byte_counts import format_bytes
from ..caches import users
from ..caches.clean_up import CacheUsage
from . import terminal


def run(options: Namespace) -> int:
    try:
        for path in (*options.paths, *options.also):
            if not path.exists():
                raise BakeError(str(path), "there is no such file", "Give a .blend or a folder")
        usage = CacheUsage(
            [home for each in options.paths for home in _homes(each)], (), options.also
        )
    except BakeError as error:
        terminal.print_error(str(error))
        return 1
    for entry in usage.entries:
        terminal.print_line(f"{format_bytes(entry.bytes):>8}  {entry.path}: {entry.verdict}")
    terminal.print_line(f"{usage.describe_search()}, and found {usage.describe_unused()}.")
    if not usage.unused:
        return 0
    if not (options.yes or _confirms()):
        terminal.print_line("Nothing was deleted. Add --yes to delete them without a question.")
        return 0
    stuck = usage.delete_unused()
    for message in stuck:
        terminal.print_error(message)
    terminal.print_line(f"Deleted {len(usage.unused) - len(stuck)}.")
    return int(bool(stuck))


def _homes(path: Path) -> list[Path]:
    """The cache folder of a .blend, or all the cache folders under a folder."""
    if not path.is_dir():
        return [users.cache_folder_of(path)]
    is_home = path.resolve().name.endswith(users.FOLDER_SUFFIX)
    return [path] * is_home + list(path.rglob(f"*{users.FOLDER_SUFFIX}"))


def _confirms() -> bool:
    try:
        return sys.stdin.isatty() and input("Delete them? [y/N] ").strip().lower() in {"y", "yes"}
    except EOFError:
        return False
