"""Scenes for the tests that run on bpy, and ways to see what Blender really shows."""

import math
import os
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Quaternion

from physbake.addon.bake import pipeline
from physbake.addon.bake.job import BakeJob
from physbake.addon.bake.plan import plan_stages
from physbake.addon.blender import arrays, compat
from physbake.addon.demo import props
from physbake.addon.demo.fox import FOX
from physbake.addon.read.context import BakeContext
from physbake.addon.write import bakes
from physbake.core.geometry.transforms import compose, invert
from physbake.core.model.hair import HairTrack
from physbake.core.model.rigid import RigidTrack
from physbake.core.model.rope import RopeTrack
from physbake.tests.theory import size_of

ASSETS = Path(__file__).parents[1] / "assets"
FRAMES = range(1, 25)
BEND, TWIST = Quaternion((1, 0, 0), math.radians(120)), Quaternion((0, 1, 0), math.radians(170))


def characters():
    """Ours, and those under the folder that PHYSBAKE_ASSETS names."""
    found = {path.name: path for path in (FOX, *ASSETS.glob("*.glb"))}
    if further := os.environ.get("PHYSBAKE_ASSETS"):
        found |= {path.name: path for path in Path(further, "characters").glob("*")}
    return sorted(found.values(), key=lambda path: path.name)


def meshes():
    further = os.environ.get("PHYSBAKE_ASSETS")
    return sorted(Path(further, "meshes").glob("*")) if further else []


def reset():
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = FRAMES[-1]


def sway(obj, distance=0.4):
    props.key(obj, "location", {1: (0, 0, 0), 8: (distance, 0, 0), 15: (0, 0, distance / 2)})


def tail(name="Rig", bones=4, jiggle=slice(1, None), connect=True, moving=True, **settings):
    """A chain of length 1 along y, whose first bone does not jiggle."""
    rig = props.bone_chain(name, [(0, i / bones, 0) for i in range(bones + 1)], connect)
    props.mark_bones(rig, rig.pose.bones.keys()[jiggle], **settings)
    if moving:
        sway(rig)
    return rig


def tube(rig=None, name="Body", layer=True, **settings):
    """A grid rolled round the y axis, with a painted bulge "Fat"."""
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=8, y_subdivisions=12, size=1.0)
    body = bpy.context.object
    body.name = body.data.name = name
    for vertex in body.data.vertices:
        angle = 2.0 * math.pi * vertex.co.x
        vertex.co = (0.1 * math.cos(angle), vertex.co.y + 0.5, 0.1 * math.sin(angle))
    along = arrays.positions_of(body.data)[:, 1]
    props.paint(body, "Fat", np.cos(np.clip((along - 0.6) / 0.4, -1, 1) * np.pi) / 2 + 0.499)
    if rig:
        props.bind_along_chain(body, rig)
    if layer:
        props.add_layer(body, "JIGGLE", **{"weight_group": "Fat", **settings})
    return body


def beam(size, cuts=0, name="Body"):
    """A box that runs from the origin along y, with that end in the group "Root"."""
    bpy.ops.mesh.primitive_cube_add(size=1.0)
    body = bpy.context.object
    body.name = body.data.name = name
    if cuts:
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.subdivide(number_cuts=cuts)
        bpy.ops.object.mode_set(mode="OBJECT")
    body.data.transform(Matrix.Diagonal((*size, 1.0)) @ Matrix.Translation((0.0, 0.5, 0.0)))
    props.paint(body, "Root", (arrays.positions_of(body.data)[:, 1] < 1e-6) * 1.0)
    return body


def posed_limb(pose=(1, 0, 0, 0), frames=1, **shape):
    """In a new scene."""
    reset()
    bpy.context.scene.frame_end = frames
    body = props.limb(**shape)
    body.parent.pose.bones["b1"].rotation_quaternion = pose
    props.select_only(body)
    return body


def subdivide(body):
    props.select_only(body)
    body.modifiers.new("Finer", "SUBSURF").subdivision_type = "SIMPLE"
    bpy.ops.object.modifier_move_to_index(modifier="Finer", index=0)
    bpy.ops.object.modifier_apply(modifier="Finer")
    return body


def effect_of(obj):
    """What a new bake adds to each frame."""
    frames = range(1, bpy.context.scene.frame_end + 1)
    bpy.ops.physbake.clear()
    plain = motion(obj, frames)
    bpy.ops.physbake.bake()
    return motion(obj, frames) - plain


def bend(rig, name="b1"):
    bone = rig.pose.bones[name]
    poses = {1: (1, 0, 0, 0), 9: (0.9, 0.3, 0.3, 0.1), 18: (0.9, -0.3, 0, 0.3)}
    props.key(bone, "rotation_quaternion", poses)


def shown(obj):
    """World positions: of a mesh's vertices, or of each bone's head, tail and two side points."""
    if obj.physbake.result and not obj.physbake.mute:
        obj = obj.physbake.result
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    if obj.type in {"MESH", "CURVES"}:
        local = arrays.positions_of(evaluated.data)
    else:
        local = _bone_points(obj, arrays.transforms_of(evaluated.pose.bones, "matrix"))
    placement = arrays.transform_of(evaluated.matrix_world)
    return local @ placement[:3] + placement[3]


def _bone_points(rig, poses, rows=slice(None)):
    lengths = np.array([bone.bone.length for bone in rig.pose.bones])[rows, None, None]
    return poses[..., 3:, :] + lengths * (np.eye(4, 3, -1)[[0, 2, 1, 3]] @ poses[..., :3, :])


def motion(obj, frames=FRAMES):
    scene, home = bpy.context.scene, bpy.context.scene.frame_current
    result = []
    for frame in frames:
        scene.frame_set(math.floor(frame), subframe=frame % 1)
        result.append(shown(obj))
    scene.frame_set(home)
    return np.array(result)


def bake():
    """Returns its warnings, as one text."""
    job = BakeJob(bpy.context.scene, bakes.with_sources(bpy.context.scene.objects))
    for _ in job:
        pass
    return " ".join(job.warnings)


def bake_and_watch(**options):
    """Bake, and return what the core put out for each object: its tracks, stacked."""
    tracks, simulate = {}, pipeline.simulate

    def watched(*arguments):
        for frame in simulate(*arguments):
            for name, track in frame.tracks.items():
                tracks.setdefault(name, []).append(track._make(each.copy() for each in track))
            yield frame

    pipeline.simulate = watched
    try:
        assert bpy.ops.physbake.bake(**options) == {"FINISHED"}
    finally:
        pipeline.simulate = simulate
    return tracks


def check_bake(obj, frames=FRAMES, least_effect=0.005, points=slice(0, 2)):
    """Bake; check that it moved, that what shows is what was simulated, and that Clear is exact.

    The scene is left baked. Returns the motion without and with the bake.
    """
    plain, before = motion(obj, frames), snapshot()
    stages = plan_stages(BakeContext(bpy.context.scene, []), [obj]) if obj.pose else []
    parts = [
        tracks for name, tracks in bake_and_watch().items() if name.split("\0")[0] in (obj.name, "")
    ]
    baked, size = motion(obj, frames), size_of(plain[0])
    values = np.concatenate(
        [np.array([each[0] for each in tracks], float) for tracks in parts], axis=1
    )
    values /= bpy.context.scene.unit_settings.scale_length
    if obj.pose:
        rows = np.concatenate([reader.rows for stage in stages for reader in stage.bodies])
        error = (baked[:, rows] - _bone_points(obj, values, rows))[:, :, points]
    elif isinstance(parts[0][0], RigidTrack):
        moves = compose(values[:, 0], invert(values[0, 0]))
        error = baked - plain[0] @ moves[:, :3] - moves[:, 3:]
    elif isinstance(parts[0][0], RopeTrack | HairTrack):
        error = baked - values
    else:
        error = baked - plain - values
    assert abs(error).max() < 1e-4 * size
    assert abs(baked - plain).max() > least_effect * size

    bpy.ops.physbake.clear()
    assert snapshot() == before
    assert np.array_equal(motion(obj, frames), plain)
    bpy.ops.physbake.bake()
    return plain, baked


def snapshot():
    """All that a bake could harm, as plain values."""
    bpy.context.scene.frame_set(bpy.context.scene.frame_current)
    data = bpy.data
    kinds = (
        "objects",
        "meshes",
        "actions",
        "shape_keys",
        "scenes",
        "node_groups",
        "collections",
        "armatures",
    )
    return {
        "blocks": {kind: sorted((b.name, b.users) for b in getattr(data, kind)) for kind in kinds},
        "frame": bpy.context.scene.frame_current,
        "active": getattr(bpy.context.object, "name", None),
        **{f"object {obj.name}": _object(obj) for obj in data.objects},
        **{f"action {action.name}": _action(action) for action in data.actions},
    }


def _values(struct, *names):
    return [_plain(getattr(struct, name)) for name in names]


def _plain(value):
    if hasattr(value, "name") or value is None or isinstance(value, str):
        return getattr(value, "name", value)
    return repr((np.array(value) + 0.0).tolist())  # NaN then equals NaN, and -0 equals 0.


def _object(obj):
    channels = ("location", "scale", "rotation_quaternion", "rotation_euler", "rotation_axis_angle")
    state = [
        _values(obj, *channels, "parent", "data", "hide_viewport", "hide_render"),
        [obj.active_shape_key_index, sorted(set(obj.keys()) - {"physbake"}), _animation(obj)],
        [_values(modifier, "name", "show_viewport") for modifier in obj.modifiers],
        obj.vertex_groups.keys(),
        [_values(each, "name", "enabled", "mute") for each in obj.constraints],
    ]
    for bone in obj.pose.bones if obj.pose else ():
        state.append(_values(bone, "name", "rotation_mode", *channels))
        state += [_values(each, "name", "enabled", "influence") for each in bone.constraints]
    if obj.type == "MESH":
        state.append(arrays.positions_of(obj.data).tobytes())
        if key := obj.data.shape_keys:
            state.append(_animation(key))
            for block in key.key_blocks:
                state.append(_values(block, "name", "value", "mute", "relative_key"))
                state.append(arrays.read(block.points, "co", 3).tobytes())
    return state


def _animation(owner):
    animation = owner.animation_data
    if animation is None:
        return None
    strip_names = ("action", "frame_start", "frame_end", "blend_type", "extrapolation", "mute")
    return [
        _values(animation, "action", "use_nla", "action_blend_type", "action_influence"),
        getattr(compat.slot_of(animation), "identifier", None),
        [(curve.data_path, curve.mute) for curve in animation.drivers],
        [
            [_values(track, "name", "mute", "is_solo")]
            + [_values(strip, *strip_names) for strip in track.strips]
            for track in animation.nla_tracks
        ],
    ]


def _action(action):
    return [
        (curve.data_path, curve.array_index, arrays.read(curve.keyframe_points, "co", 2).tobytes())
        for slot in (action.slots if compat.HAS_SLOTS else [None])
        for curve in compat.curves_in(action, slot)
    ]
