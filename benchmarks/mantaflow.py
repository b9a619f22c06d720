"""Mantaflow's dam break and plume. This file runs inside a Blender in which Mantaflow works.

blender --background --python mantaflow.py -- dam 48
"""

import json
import sys
import tempfile
import time

import bmesh
import bpy


def main(scene_name: str, frames: int) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    is_dam = scene_name == "dam"
    if is_dam:
        bpy.ops.mesh.primitive_cube_add(size=1.0, location=(0.4, 1.0, 0.6), scale=(0.8, 2.0, 1.2))
    else:
        bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.2, location=(1.0, 1.0, 0.3))
    (source := bpy.context.object.modifiers.new("Fluid", "FLUID")).fluid_type = "FLOW"
    source.flow_settings.flow_type = "LIQUID" if is_dam else "SMOKE"
    source.flow_settings.flow_behavior = "GEOMETRY" if is_dam else "INFLOW"
    bpy.ops.mesh.primitive_cube_add(size=2.0, location=(1.0, 1.0, 1.0))
    domain = bpy.context.object
    (modifier := domain.modifiers.new("Fluid", "FLUID")).fluid_type = "DOMAIN"
    settings = modifier.domain_settings
    settings.domain_type, settings.resolution_max = "LIQUID" if is_dam else "GAS", 64
    settings.use_mesh, settings.cache_type, settings.cache_frame_end = is_dam, "ALL", frames
    with tempfile.TemporaryDirectory() as settings.cache_directory:
        started = time.perf_counter()
        bpy.ops.fluid.bake_all()
        seconds, volumes = time.perf_counter() - started, []
        for frame in range(1, frames + 1) if is_dam else ():
            bpy.context.scene.frame_set(frame)
            mesh = bmesh.new()
            mesh.from_object(domain, bpy.context.evaluated_depsgraph_get())
            volumes.append(mesh.calc_volume())
    print("RESULT", json.dumps([seconds, volumes]), flush=True)


if __name__ == "__main__":
    main(sys.argv[-2], int(sys.argv[-1]))
