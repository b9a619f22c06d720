"""`physbake demo`."""

from argparse import Namespace
from pathlib import Path

import bpy

from ...core import disk
from ...core.errors import BakeError
from .. import files
from ..demo import film, gif
from ..demo.scenes import SCENES
from ..job import Job
from . import terminal


def run(options: Namespace) -> int:
    try:
        _make(options.name, options.output)
    except BakeError as error:
        terminal.complain(str(error))
        return 1
    return 0


def _make(name: str, folder: Path) -> None:
    disk.make_folder(folder)
    with files.quiet():
        bpy.ops.wm.read_homefile(use_empty=True)
        SCENES[name]()
    scene = bpy.context.scene
    job = Job(scene, list(scene.objects))
    terminal.run_job(job, name)
    blend, picture = folder / f"{name}.blend", folder / f"{name}.gif"
    files.save_blend(blend)
    terminal.say(f"{blend}: {job.summary}")

    comparison = film.Comparison(scene)
    terminal.show_progress(comparison.render(files.quiet), name)
    with disk.written_whole(picture) as temporary:
        temporary.write_bytes(gif.encode(comparison.pictures, scene.render.fps))
    terminal.say(f"{picture}: before and after")
