"""`physbake decompose`."""

from argparse import Namespace
from pathlib import Path

import bpy

from ...core import disk
from ...core.errors import BakeError
from ...core.settings.convex import DecomposeSettings
from ..convex.job import ColliderJob
from . import models, terminal
from .arguments import output_for


def run(options: Namespace) -> int:
    return terminal.for_each_file(options.files, lambda file: _decompose_file(file, options))


def _decompose_file(file: Path, options: Namespace) -> None:
    models.open_model(file, options.trust_scripts)
    meshes = [
        obj
        for obj in bpy.context.scene.objects
        if obj.type == "MESH" and obj.visible_get() and not obj.library
    ]
    if not meshes:
        raise BakeError(
            str(file), "it shows no mesh", "Check that the file is whole, and not empty"
        )
    settings = DecomposeSettings(
        options.tolerance, options.max_pieces, options.max_vertices, options.naming
    )
    job = ColliderJob(bpy.context.scene, meshes, settings)
    terminal.run_job(job, str(file))
    output = output_for(file, options)
    disk.make_folder(output.parent)
    models.save_model(output, file)
    terminal.say(f"{output}: {job.summary}")
