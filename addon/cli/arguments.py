"""Parsing and validating the command line's commands and flags."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ... import __version__
from ...core.settings.convex import DecomposeSettings
from ...core.settings.declare import Spec, specs
from ...core.settings.output import ENGINES, EXPORT_FORMATS
from ...core.settings.timing import LAST_FRAME
from ..batch.plan import tasks_of

_MAX_SECONDS = 1_000_000  # The largest `--timeout` or `--checkpoint`, about 11 days.

# The format that `decompose` writes in place of one that cannot hold named objects, or that takes
# several files.
_WRITTEN_AS = {".stl": ".obj", ".ply": ".obj", ".gltf": ".glb"}

DEMOS = {
    "mage": "a running mage with a cloth cape and a floppy hat",
    "fox": "a running fox with a jiggling tail and belly (not in the extension)",
    "plants": "jiggle bones that sway in wind, and a ball that rolls through them",
    "jelly": "skin jiggle on a pudding whose plate is shoved",
    "arm": "layered skin on an arm that flexes a muscle, and is poked",
    "tumble": "soft bodies of jelly, muscle and rubber that fall on each other",
    "stairs": "a running mage who goes limp, and tumbles down a flight of stairs",
    "wreck": "rigid bodies: a ball on a rope breaks a glued wall, beside a chain of rings",
    "laundry": "cloth: a sheet over a ball, a flag, and a net that catches a box",
    "stunt": "a caped fox falls on an awning, and hangs by a foot (not in the extension)",
    "shake": "hair on a head that shakes",
    "crane": "ropes: cables in wind, a crate on a winch, and a line that is let go",
    "splash": "a dam of water breaks round a post, and lifts a crate",
    "drink": "a drink is poured into a glass",
    "honey": "a thread of honey coils on a table",
    "heaps": "sand is poured, beads fall, and a snowball hits a wall",
    "plume": "smoke parts round a ball, beside a fire",
    "sea": "crates ride on wind waves",
    "pillow": "a keyed pressure inflates a pillow",
    "banner": "a ball tears a banner, whose pins then let go",
    "slam": "a wall of loose shards stands until it is struck, in slow motion",
}


def parse(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        prog="physbake", description="Bake simulations to keyframes and shape keys."
    )
    parser.add_argument("--version", action="version", version=f"physbake {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    demo = commands.add_parser("demo", help="bake an example, and write a .blend and a GIF")
    described = "; ".join(f"{name}: {text}" for name, text in DEMOS.items())
    demo.add_argument("name", nargs="?", default="mage", choices=DEMOS, help=described)
    demo.add_argument(
        "-o", "--output", type=Path, default=Path(), metavar="DIR", help="default: this folder"
    )

    bake = commands.add_parser("bake", help="bake .blend files", allow_abbrev=False)
    _add_batch_flags(bake)
    _add_bake_flags(bake)

    check = commands.add_parser("check", help="find what a bake would refuse", allow_abbrev=False)
    _add_batch_flags(check)

    decompose = commands.add_parser("decompose", help="make convex colliders for models")
    _add_decompose_flags(decompose)

    for writer in (demo, bake, check, decompose):
        writer.add_argument(
            "--overwrite", action="store_true", help="replace files that physbake did not write"
        )

    clean = commands.add_parser("clean", help="delete the caches that no .blend nearby uses")
    _add_clean_flags(clean)

    words = list(argv)
    if "--frames" in words[:-1]:  # argparse would take a negative start for a flag.
        at = words.index("--frames")
        words[at : at + 2] = [f"--frames={words[at + 1]}"]
    options = parser.parse_args(words)
    if options.command == "decompose":
        _check_outputs(decompose, options)
    elif options.command in {"bake", "check"}:
        _plan(bake if options.command == "bake" else check, options)
    return options


def _plan(parser: ArgumentParser, options: Namespace) -> None:
    """Store the batch's tasks in `options.tasks`, or exit with a usage error."""
    if options.command == "bake" and not (options.output or options.in_place):
        parser.error("give -o DIR, or --in-place to replace the inputs")
    if options.report and options.report.suffix.lower() != ".json":
        parser.error("the name of the report must end in .json")
    try:
        options.tasks = tasks_of(options)
    except ValueError as error:
        parser.error(str(error))


def _add_batch_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="a .blend, a folder or a pattern")
    add("--scene", metavar="NAME", help="default: the one that the file opens on")
    add("--frames", type=frame_range, metavar="A:B", help="first and last frame")
    add(
        "--set",
        action="append",
        default=[],
        metavar="OBJECT.PATH=VALUE",
        help="change a setting first, as in Body.soft.density=900. A list of values makes a wedge",
    )
    add("--trust-scripts", action="store_true", help="run the files' Python drivers and scripts")
    add("--report", type=Path, metavar="FILE.json", help="write a report for programs")
    add("--timeout", type=_seconds, metavar="SECONDS", help="the most that one file may take")
    add("--threads", type=_count, default=0, metavar="N", help="default: each job's share of cores")
    add("--part", type=_part, default=(1, 1), metavar="K/N", help="do only the Kth of N shares")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--jobs", type=_count, default=1, metavar="N", help="worker processes; default: 1")
    where("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_bake_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="DIR", help="write DIR/<input's name>")
    add("--in-place", action="store_true", help="allow replacing the inputs")
    add("--resume", action="store_true", help="skip outputs that are up to date")
    add(
        "--checkpoint",
        type=partial(_seconds, allows_zero=True),
        default=10.0,
        metavar="SECONDS",
        help="time between checkpoints, or 0 for none; default: 10",
    )
    add("--sheet", action="store_true", help="render a contact sheet of each file's variations")
    add("--clips", action="store_true", help="bake the rigs' actions to clips, not the scene")
    add(
        "--export",
        type=_formats,
        default=[],
        metavar="glb,fbx,abc,usd",
        help="write these beside each output",
    )
    engines = [each.name for each in ENGINES]
    add("--engine", type=str.upper, choices=engines, default="PLAIN", help="what exports are for")


def _add_decompose_flags(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", required=True)
    parser.add_argument("--in-place", action="store_true", help="allow replacing the inputs")
    parser.add_argument("--trust-scripts", action="store_true", help="run a .blend's scripts")
    for name, spec in specs(DecomposeSettings).items():
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=partial(_within, spec),
            default=spec.default,
            help=f"{spec.tip}. Default: {spec.default}",
        )


def _add_clean_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a .blend, or a folder to search")
    add(
        "--also",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="look here too for .blend files",
    )
    add("--yes", action="store_true", help="delete without asking")


def _within(spec: Spec, text: str) -> object:
    """Parse a flag's value for a declared setting, and check its range."""
    with suppress(ValueError):
        if spec.admits(value := type(spec.default)(text.upper())):
            return value
    allowed = ", ".join(choice.name for choice in spec.choices) or f"{spec.low:g} to {spec.high:g}"
    raise ArgumentTypeError(f"{text!r} is not among {allowed}")


def output_for(file: Path, options: Namespace) -> Path:
    """The path to which `decompose` writes an input file."""
    suffix = file.suffix.lower()
    return options.output / (file.name and file.with_suffix(_WRITTEN_AS.get(suffix, suffix)).name)


def frame_range(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(-?[0-9]{1,7}):(-?[0-9]{1,7})", text.strip())
    if not match or not -LAST_FRAME <= int(match[1]) <= int(match[2]) <= LAST_FRAME:
        raise ArgumentTypeError(f"{text!r} is not a first and a last frame, such as 1:250")
    return int(match[1]), int(match[2])


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text) or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _formats(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in text.split(",")))
    if not set(names) <= set(EXPORT_FORMATS):
        raise ArgumentTypeError(f"{text!r} is not a list of {', '.join(EXPORT_FORMATS)}")
    return names


def _seconds(text: str, allows_zero: bool = False) -> float:
    with suppress(ValueError):
        if 0.0 < float(text) <= _MAX_SECONDS or (allows_zero and float(text) == 0.0):
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number of seconds, up to {_MAX_SECONDS:,}")


def _part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ArgumentTypeError(f"{text!r} is not a part such as 2/10")
    return int(match[1]), int(match[2])


def _check_outputs(parser: ArgumentParser, options: Namespace) -> None:
    outputs = Counter(output_for(file, options).resolve() for file in options.files)
    for file in options.files:
        if outputs[output_for(file, options).resolve()] > 1:
            parser.error(f'two inputs would both be written to "{output_for(file, options)}"')
        if file.resolve() in outputs and not options.in_place:
            parser.error(f'"{file}" would be replaced: choose another folder, or add --in-place')
