"""The commands and their flags."""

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

# Formats that cannot hold named objects, or that take several files.
_WRITTEN_AS = {".stl": ".obj", ".ply": ".obj", ".gltf": ".glb"}

DEMOS = {
    "fox": "a running fox with a jiggling tail and belly",
    "plants": "jiggle bones that sway in wind, and a ball that rolls through them",
    "jelly": "skin jiggle on a pudding whose plate is shoved",
    "arm": "layered skin on an arm that flexes a muscle, and is poked",
    "tumble": "soft bodies of jelly, muscle and rubber that fall on each other",
    "stairs": "a running fox that goes limp, and tumbles down a flight of stairs",
    "wreck": "rigid bodies: a ball on a rope breaks a glued wall, beside a chain of rings",
    "laundry": "cloth: a sheet over a ball, a flag, and a net that catches a box",
    "shake": "hair on a head that shakes",
    "crane": "ropes: cables in wind, a crate on a winch, and a line that is let go",
}


def parse(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        prog="physbake", description="Bake simulations to keyframes and shape keys."
    )
    parser.add_argument("--version", action="version", version=f"physbake {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    demo = commands.add_parser("demo", help="bake an example, and write a .blend and a GIF")
    described = "; ".join(f"{name}: {text}" for name, text in DEMOS.items())
    demo.add_argument("name", nargs="?", default="fox", choices=DEMOS, help=described)
    demo.add_argument(
        "-o", "--output", type=Path, default=Path(), metavar="DIR", help="default: this folder"
    )

    bake = commands.add_parser("bake", help="bake .blend files", allow_abbrev=False)
    bake.add_argument("files", nargs="+", type=Path, metavar="FILE")
    bake.add_argument("-o", "--output", type=Path, metavar="DIR", help="write DIR/<input's name>")
    bake.add_argument("--in-place", action="store_true", help="allow replacing the inputs")
    bake.add_argument("--scene", metavar="NAME", help="default: the one that the file opens on")
    bake.add_argument("--frames", type=frame_range, metavar="A:B", help="first and last frame")
    bake.add_argument("--threads", type=_count, default=0, metavar="N", help="default: all cores")
    bake.add_argument(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="OBJECT.PATH=VALUE",
        help="change a setting first, as in Body.skin.layers[0].frequency=4",
    )
    bake.add_argument(
        "--clips", action="store_true", help="bake the rigs' actions to clips, not the scene"
    )
    bake.add_argument(
        "--export",
        type=_formats,
        default=[],
        metavar="glb,fbx,abc,usd",
        help="write these beside each output",
    )
    bake.add_argument(
        "--engine",
        type=str.upper,
        choices=[each.name for each in ENGINES],
        default="PLAIN",
        help="for the names in exports",
    )
    bake.add_argument(
        "--trust-scripts", action="store_true", help="run the files' Python drivers and scripts"
    )

    decompose = commands.add_parser("decompose", help="make convex colliders for models")
    _add_decompose_flags(decompose)

    words = list(argv)
    if "--frames" in words[:-1]:  # argparse would take a negative start for a flag.
        at = words.index("--frames")
        words[at : at + 2] = [f"--frames={words[at + 1]}"]
    options = parser.parse_args(words)
    if options.command == "bake":
        _check_outputs(bake, options)
    elif options.command == "decompose":
        _check_outputs(decompose, options)
    return options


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


def _within(spec: Spec, text: str) -> object:
    with suppress(ValueError):
        if spec.admits(value := type(spec.default)(text.upper())):
            return value
    allowed = ", ".join(choice.name for choice in spec.choices) or f"{spec.low:g} to {spec.high:g}"
    raise ArgumentTypeError(f"{text!r} is not among {allowed}")


def output_for(file: Path, options: Namespace) -> Path:
    if options.command == "decompose" and file.name:
        file = file.with_suffix(_WRITTEN_AS.get(file.suffix.lower(), file.suffix.lower()))
    return options.output / file.name if options.output else file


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


def _assignment(text: str) -> str:
    if not re.search(r".\..+=", text, re.DOTALL):
        raise ArgumentTypeError(f"{text!r} is not of the form OBJECT.PATH=VALUE")
    return text


def _check_outputs(parser: ArgumentParser, options: Namespace) -> None:
    if not (options.output or options.in_place):
        parser.error("give -o DIR, or --in-place to replace the inputs")
    outputs = Counter(output_for(file, options).resolve() for file in options.files)
    for file in options.files:
        if outputs[output_for(file, options).resolve()] > 1:
            parser.error(f'two inputs would both be written to "{output_for(file, options)}"')
        if file.resolve() in outputs and not options.in_place:
            parser.error(f'"{file}" would be replaced: choose another folder, or add --in-place')
