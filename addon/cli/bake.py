"""`physbake bake`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import bpy

from ...core.errors import BakeError
from ...core.threads import set_thread_limit
from .. import files, tags
from ..bpy_types import Object, Scene
from ..game.jobs import ClipsJob, ExportJob
from ..job import Job
from ..write import bakes
from ..write.cache_files import sweep
from . import terminal
from .arguments import output_for
from .assignments import assign


def run(options: Namespace) -> int:
    set_thread_limit(options.threads)
    return terminal.for_each_file(options.files, lambda file: _bake_file(file, options))


def _bake_file(file: Path, options: Namespace) -> None:
    files.open_blend(file, options.trust_scripts)
    output = output_for(file, options)
    scene = _chosen_scene(options.scene)
    for text in options.set:
        assign(scene, text)
    if options.frames:
        scene.physbake.use_scene_range = False
        scene.physbake.frame_start, scene.physbake.frame_end = options.frames

    blend = str(output.absolute())
    theirs = bakes.with_sources(scene.objects)
    rigs = [obj for obj in theirs if obj.pose and tags.has_settings(obj) and obj.physbake.clips]
    job = (
        ClipsJob(scene, rigs or _rigs(theirs, scene))
        if options.clips
        else Job(scene, theirs, blend_path=blend)
    )
    terminal.run_job(job, str(file))
    if bpy.app.autoexec_fail and not options.trust_scripts:
        skipped = bpy.app.autoexec_fail_message
        terminal.complain(f"{file}: warning: {skipped} was not run. Add --trust-scripts to run it.")
    files.make_folder(output.parent)
    files.save_blend(output)
    sweep(blend, is_saved=True)
    terminal.say(f"{output}: {job.summary}")
    for suffix in options.export:
        export = ExportJob(
            scene, scene.objects, output.absolute().with_suffix(f".{suffix}"), options.engine
        )
        terminal.run_job(export, str(file))
        terminal.say(f"{output}: {export.summary}")


def _rigs(objects: Sequence[Object], scene: Scene) -> list[Object]:
    if rigs := [obj for obj in objects if obj.pose and not tags.is_tagged(obj)]:
        return rigs
    raise BakeError(scene.name, "it has no armature", "Leave out --clips")


def _chosen_scene(name: str | None) -> Scene:
    if name is None:
        return bpy.context.scene
    scenes = {scene.name: scene for scene in bpy.data.scenes if not scene.library}
    if name not in scenes:
        raise BakeError(name, "there is no such scene", f"Choose from {', '.join(scenes)}")
    return scenes[name]
