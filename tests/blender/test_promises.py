"""The seven promises, for every kind. A new kind joins by adding a line to CASES."""

import subprocess
import sys
from functools import partial
from typing import NamedTuple

import bpy
import numpy as np
import pytest
from blender_scenes import (
    FRAMES,
    beam,
    bend,
    characters,
    check_bake,
    motion,
    reset,
    snapshot,
    subdivide,
    sway,
    tail,
    tube,
)
from mathutils import Matrix
from theory import ringing, shove, size_of

from physbake.addon import arrays, compat
from physbake.addon.demo import props, wardrobe
from physbake.addon.job import Job
from physbake.core.kinds import KINDS


class Case(NamedTuple):
    build: object  # (**settings) -> the simulated object, carried by the still rig "Rig".
    subdivided: object  # The same, at a higher resolution.
    tip: tuple  # The index, in `shown`, of a point that swings.
    add_to_asset: object  # () -> the objects of an imported file that were given the kind.
    tuning: float = 0.01  # How far its frequency may be from the one asked for.
    fading: float = 0.03  # And its damping.
    reach: float = 0.25  # How far it may be from its animation on an asset, over its size.


def jiggle_on_asset():
    rigs = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]
    for rig in rigs:
        ends = [bone for bone in rig.pose.bones if bone.parent and len(bone.children_recursive) < 3]
        props.mark_bones(rig, [bone.name for bone in ends])
    return rigs


def skin_on_asset():
    meshes = [obj for obj in bpy.context.visible_objects if obj.type == "MESH"]
    for mesh in meshes:
        props.add_kind(mesh, "SKIN")
    return meshes


def skinned(**settings):
    return tube(tail(jiggle=slice(0), moving=False), **{"weight_group": "", **settings})


def layered(**settings):
    body = tube(tail(jiggle=slice(0), moving=False), layer=False)
    bpy.ops.physbake.skin_preset(preset="HEAVY")
    # Only without the bone and its limit does it ring as one spring.
    for name, value in {"bone_hold": 0.0, "depth_limit": 0.0, "limit": 0.2, **settings}.items():
        setattr(body.physbake.skin.layers["Dynamics"], name, value)
    return body


def layers_on_asset():
    meshes = skin_on_asset()
    if meshes:
        props.select_only(*meshes)
        bpy.ops.physbake.skin_preset(preset="HEAVY")
    return meshes


def finer(build):
    return lambda **settings: subdivide(build(**settings))


def soft_on_asset():
    meshes = [obj for obj in bpy.context.visible_objects if obj.type == "MESH"]
    largest = sorted(meshes, key=lambda obj: -len(obj.data.vertices))[:1]
    for mesh in largest:
        props.paint(mesh, "Held", [0.7] * len(mesh.data.vertices))
        props.add_soft_body(mesh, pin_group="Held")
    return largest


def soft_beam(frequency=2.0, cuts=3, **settings):
    """Its stiffness is the one for which beam theory gives the frequency."""
    bpy.context.scene.use_gravity = False
    body = beam((0.1, 1.0, 0.14), cuts)
    props.bind_along_chain(body, tail(jiggle=slice(0), moving=False))
    modulus = 12.0 * 1000.0 * (frequency / 0.5596 / 0.1) ** 2
    return props.add_soft_body(
        body, pin_group="Root", young_modulus=modulus, poisson_ratio=0.3, **settings
    )


def ragdoll_on_asset():
    rigs = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]
    return [props.add_ragdoll(rig, release_frame=FRAMES[-2]) for rig in rigs]


def pendulum(frequency=2.0, damping=0.3, bones=4):
    """Its first quarter follows the animation. The rest is one limb, which hangs along y in the
    gravity for which a compound pendulum has the frequency."""
    rig = props.add_ragdoll(tail(bones=bones, jiggle=slice(0), moving=False), strength=1.0)
    gravity = (2.0 * np.pi * frequency) ** 2 * (0.375**2 + 0.79**2 / 12.0) / 0.375
    bpy.context.scene.gravity = (0.0, gravity, 0.0)
    settings = rig.physbake.ragdoll
    settings.damping, settings.joint_friction = damping * np.sqrt(gravity / 9.81), 0.0
    for index, bone in enumerate(rig.pose.bones):
        part = bone.physbake.ragdoll
        part.joint, part.strength = "FIXED" if index != bones // 4 else "BALL", index == 0
        part.capsules.clear()
        if index in (0, bones // 4):
            capsule, part.density = part.capsules.add(), 1000.0 if index else 1e5
            capsule.end, capsule.radius = (0.0, 0.75 if index else 0.25, 0.0), 0.03
    return rig


def plumb_line(frequency=2.0, damping=0.3, segments=16):
    """It hangs along y, in the gravity for which its load has the frequency."""
    bpy.context.scene.gravity = (0.0, (2.0 * np.pi * frequency) ** 2, 0.0)
    line = props.edges_through("Body", np.linspace((0, 0, 0), (0, 1, 0), segments + 1))
    props.bind_along_chain(line, tail(jiggle=slice(0), moving=False))
    return props.add_rope(line, pin_end=False, end_mass=100.0, damping=damping)


def longest_links():
    """Each rig, and the bone of it that is furthest from its parent."""
    for rig in [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]:
        bones = [b for b in rig.data.bones if b.parent and b.parent.parent] or rig.data.bones[1:]
        yield rig, max(bones, key=lambda each: (each.head_local - each.parent.head_local).length)


def rope_on_asset():
    ropes = []
    for rig, bone in longest_links():
        line = props.edges_through("Line", np.linspace(bone.parent.head_local, bone.head_local, 21))
        props.paint(line, bone.parent.name, [1.0] * 21)
        line.parent, line.modifiers.new("Armature", "ARMATURE").object = rig, rig
        ropes.append(props.add_rope(line, slack=0.03))
    return ropes


def flap(frequency=2.0, damping=0.3, cuts=0):
    """On a sprung hinge at the rig's origin."""
    bpy.context.scene.use_gravity = False
    rig, body = tail(jiggle=slice(0), moving=False), beam((0.1, 1.0, 0.14), cuts)
    joint = props.join(
        rig, body, (0.0, 0.0, 0.0), type="HINGE", frequency=frequency, damping=damping
    )
    body.parent = joint.parent = rig
    return props.add_rigid_body(body)


def rigid_on_asset():
    meshes = [obj for obj in bpy.context.visible_objects if obj.type == "MESH"]
    largest = sorted(meshes, key=lambda obj: -len(obj.data.vertices))[:1]
    return [props.add_rigid_body(mesh, release_frame=FRAMES[-2]) for mesh in largest]


def blade(frequency=2.0, damping=0.3, cells=12):
    """A stiff strip along y, with the rigidity for which beam theory gives the frequency."""
    bpy.context.scene.use_gravity = False
    points = wardrobe.lattice(np.arange(-1, cells + 1) / cells, np.array([-0.04, 0.04]))
    body = wardrobe.sheet("Body", points[..., [2, 0, 1]])
    props.paint(body, "Root", points[..., 0].ravel() <= 0.0)
    wardrobe.wear(body, tail(jiggle=slice(0), moving=False), "b0")
    body.parent, size = bpy.data.objects["Rig"], size_of(points)
    bending = 0.15 * (frequency / 0.5596) ** 2
    settings = {"stretch": 1500.0, "compression": 1.0, "shear": 1500.0, "drag": 0.0}
    return props.add_cloth(
        body, pin_group="Root", bending=bending, damping=damping * size**2, **settings
    )


def cloth_on_asset():
    """A pennant on the longest link between two bones of each rig."""
    flags = []
    for rig, bone in longest_links():
        start, span = (
            np.array(bone.parent.head_local),
            np.array(bone.head_local - bone.parent.head_local),
        )
        along, out = np.mgrid[0:1:7j, 0:0.5:4j][..., None]
        flag = wardrobe.sheet("Flag", start + along * span + out * np.cross(span, (0.6, 0.0, 0.8)))
        props.paint(flag, "Pins", out.ravel() == 0.0)
        wardrobe.wear(flag, rig, bone.parent.name)
        flag.parent = rig
        flags.append(props.add_cloth(flag, pin_group="Pins"))
    return flags


def whisker(frequency=2.0, damping=0.3, points=11):
    bpy.context.scene.use_gravity = False
    body = wardrobe.groom("Body", np.linspace((0, 0, 0), (0, 1, 0), points)[None], None)
    body.parent = tail(jiggle=slice(0), moving=False)
    return props.add_hair(body, bending=1e-3 * (frequency / 0.5596) ** 2, damping=damping, drag=0.0)


def hair_on_asset():
    """A tuft on the middle of the largest mesh."""
    meshes = [obj for obj in bpy.context.visible_objects if obj.type == "MESH"]
    tufts = []
    for mesh in sorted(meshes, key=lambda obj: -len(obj.data.vertices))[:1]:
        points, normals = (arrays.read(mesh.data.vertices, name, 3) for name in ("co", "normal"))
        chosen = np.argsort(np.linalg.norm(points - points.mean(axis=0), axis=1))[:30]
        lengths = np.linspace(0.0, 0.03 * size_of(points), 4)[:, None]
        strands = points[chosen, None] + lengths * normals[chosen, None]
        tufts.append(props.add_hair(wardrobe.groom("Tuft", strands, mesh)))
    return tufts


CASES = {
    # So coarse a strip is a little soft, and its viscosity adds to the damping.
    "CLOTH": Case(blade, partial(blade, cells=20), (-1,), cloth_on_asset, 0.07, 0.15, reach=1.0),
    "HAIR": Case(whisker, partial(whisker, points=31), (-1,), hair_on_asset, 0.05, 0.05, reach=1.0),
    "RIGID": Case(flap, partial(flap, cuts=5), (7,), rigid_on_asset),
    "ROPE": Case(plumb_line, partial(plumb_line, segments=64), (-1,), rope_on_asset),
    "RAGDOLL": Case(pendulum, partial(pendulum, bones=12), (-1, 1), ragdoll_on_asset, tuning=0.02),
    "JIGGLE": Case(
        lambda **settings: tail(bones=12, jiggle=slice(None), moving=False, **settings),
        lambda **settings: tail(bones=24, jiggle=slice(None), moving=False, **settings),
        (-1, 1),
        jiggle_on_asset,
    ),
    "SKIN": Case(skinned, finer(skinned), (0,), skin_on_asset),
    "SKIN in layers": Case(layered, finer(layered), (0,), layers_on_asset),
    "SOFT": Case(soft_beam, partial(soft_beam, cuts=12), (7,), soft_on_asset, tuning=0.08),
}


def test_every_simulated_kind_has_a_case():
    assert {name.split()[0] for name in CASES} == {
        name for name, kind in KINDS.items() if kind.solver
    }


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def obj(case):
    obj = case.build()
    sway(bpy.data.objects["Rig"])
    bend(bpy.data.objects["Rig"])
    return obj


def without_the_add_on(tmp_path, names, frames):
    """What another process, which has never heard of physbake, shows for the saved file."""
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True)
    script = f"""
import bpy, numpy as np
bpy.ops.wm.open_mainfile(filepath={str(tmp_path / "saved.blend")!r}, use_scripts=False)
rows = []
for frame in {list(frames)}:
    bpy.context.scene.frame_set(frame)
    rows.append([])
    for name in {names!r}:
        obj = bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get())
        if obj.type == "CURVES":
            points = [point.position for point in obj.data.points]
        elif obj.pose:
            points = [bone.tail for bone in obj.pose.bones]
        else:
            points = [vertex.co for vertex in obj.data.vertices]
        rows[-1] += [obj.matrix_world @ point for point in points]
np.save("shown.npy", rows)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=300)
    return np.load(tmp_path / "shown.npy")


def tails_or_vertices(obj, frames):
    seen = motion(obj, frames)
    return seen[:, :, 1] if obj.pose else seen


# 1. A bake is plain Blender data.


def test_a_bake_plays_without_the_add_on(obj, tmp_path):
    check_bake(obj)
    elsewhere = without_the_add_on(tmp_path, [obj.name], FRAMES)
    assert elsewhere == pytest.approx(tails_or_vertices(obj, FRAMES), abs=1e-6)


# 2. A bake is a layer.


def test_a_second_bake_replaces_the_first_bit_for_bit(obj):
    bpy.ops.physbake.bake()
    first = snapshot()
    bpy.context.scene.frame_set(13)
    bpy.ops.physbake.bake()
    bpy.context.scene.frame_set(1)
    assert snapshot() == first


def test_the_animation_stays_live_under_and_outside_a_bake(obj):
    timing = bpy.context.scene.physbake
    timing.use_scene_range, timing.frame_start, timing.frame_end = False, 6, 14
    outside = [1, 4, 5, 15, 16, 24]
    plain = motion(obj, outside)
    _, baked = check_bake(obj, range(6, 15))
    assert motion(obj, outside) == pytest.approx(plain, abs=1e-6)
    curves = compat.curves_in(action := bpy.data.actions["RigAction"], compat.only_slot(action))
    for point in next(c for c in curves if c.data_path == "location").keyframe_points:
        point.co.y, point.handle_left.y, point.handle_right.y = 5.0, 5.0, 5.0
    assert motion(obj, range(6, 15))[..., 0].min() > 4.0 > baked[..., 0].max()


def test_clear_keeps_edits_and_finds_a_renamed_bake(obj):
    def edit():
        obj.name = "Renamed"
        bpy.data.objects.get("Rig", obj).pose.bones["b2"].name = 'new "name"'
        obj.animation_data_create().nla_tracks.new().name = "Mine"
        if obj.type == "MESH":
            obj.shape_key_add(name="Basis") if obj.data.shape_keys is None else None
            obj.shape_key_add(name="Smile", from_mix=False).value = 0.25

    bpy.ops.wm.save_as_mainfile(filepath=(path := f"{bpy.app.tempdir}/unbaked.blend"), copy=True)
    name, mine = obj.name, set(bpy.data.actions)
    bpy.ops.physbake.bake()
    for action in set(bpy.data.actions) - mine:
        action.name = "Something else"
    edit()
    if obj.type == "MESH" and len(obj.data.shape_keys.key_blocks) > 3:
        obj.data.shape_keys.key_blocks[3].name = "Also renamed"
    bpy.ops.physbake.clear()
    cleared = snapshot()

    bpy.ops.wm.open_mainfile(filepath=path)
    obj = bpy.data.objects[name]
    edit()
    assert cleared == snapshot()


def test_a_duplicate_keeps_its_bake_when_the_original_is_cleared(obj):
    plain, baked = check_bake(obj)
    props.select_only(obj)
    bpy.ops.object.duplicate()
    copy = bpy.context.object
    props.select_only(obj)
    bpy.ops.physbake.clear(selected=True)
    assert np.array_equal(motion(obj), plain) and np.array_equal(motion(copy), baked)
    bpy.ops.physbake.clear()
    assert np.array_equal(motion(copy), plain)
    assert not [action for action in bpy.data.actions if "physbake" in action.name]


def test_cancelling_at_any_step_leaves_the_previous_bake(obj):
    bpy.ops.physbake.bake()
    before, baked = snapshot(), motion(obj)
    scene = bpy.context.scene
    steps = sum(1 for _ in Job(scene, list(scene.objects)))
    scene.physbake.time_scale = 0.5
    for stop in range(1, steps, 2):
        job = Job(scene, list(scene.objects))
        assert len(list(zip(range(stop), job, strict=False))) == stop
        job.cancel()
        assert snapshot() == before
    assert np.array_equal(motion(obj), baked)


def test_a_failed_bake_leaves_the_previous_one(obj):
    bpy.ops.physbake.bake()
    carrier = props.linked("Carrier", None)
    bpy.data.objects["Rig"].parent = carrier
    props.key(carrier, "scale", {10: (1, 1, 1), 20: (1, 0, 1)})
    before = snapshot()
    with pytest.raises(RuntimeError, match="zero on frame 20"):
        bpy.ops.physbake.bake()
    assert snapshot() == before


def test_mute_shows_the_object_without_its_bake(obj):
    plain, baked = check_bake(obj)
    obj.physbake.mute = True
    assert np.array_equal(motion(obj), plain)
    obj.physbake.mute = False
    assert np.array_equal(motion(obj), baked)
    obj.physbake.mute = True
    bpy.ops.physbake.bake()
    assert not obj.physbake.mute and np.array_equal(motion(obj), baked)


def test_what_never_moves_gets_no_keys(case):
    case.build()
    bpy.context.scene.use_gravity = False
    before = snapshot()
    assert bpy.ops.physbake.bake() == {"FINISHED"}
    assert snapshot() == before


# 3. What was simulated is what is seen.


@pytest.mark.parametrize("scale", [(100, 100, 100), (-1, 1, 1), (1, 2.5, 0.5)])
def test_what_was_simulated_is_seen_under_any_parent(obj, scale):
    carrier = props.linked("Carrier", None)
    carrier.scale = scale
    props.key(carrier, "rotation_euler", {1: (0, 0, 0), 24: (1, 2, 0.5)})
    rig = bpy.data.objects["Rig"]
    rig.parent, rig.rotation_euler = carrier, (0.4, 0.2, 0.7)
    check_bake(obj)


# 4. Settings are physical.


def swing_of(build, tip, fps=24, scale=1.0, unit=1.0, time_scale=1.0, quality="NORMAL"):
    """The tip's departure from its animation after a shove, in metres, for 3 seconds."""
    reset()
    scene, obj = bpy.context.scene, build(frequency=2.0, damping=0.1)
    rig = bpy.data.objects["Rig"]
    for each in {rig, obj}:
        if each.type == "CURVES":
            points = arrays.positions_of(each.data).ravel() / (scale * unit)
            each.data.attributes["position"].data.foreach_set("vector", points)
        else:
            each.data.transform(Matrix.Scale(1.0 / (scale * unit), 4))
    rig.scale = (scale,) * 3
    scene.unit_settings.scale_length, scene.render.fps = unit, fps
    if scene.gravity.y:
        scene.gravity.y /= unit
    scene.physbake.time_scale, scene.physbake.quality = time_scale, quality
    rate = round(fps / time_scale)
    frames = range(1, 3 * rate + 2)
    scene.frame_end = frames[-1]
    places = shove(np.arange(rate) / rate) * 0.1 / unit
    props.key(rig, "location", {f: (x, 0, 0) for f, x in enumerate(places, start=1)})
    plain = motion(obj, frames)
    bpy.ops.physbake.bake()
    return (motion(obj, frames) - plain)[:, *tip] * unit


def test_it_rings_as_set(case):
    frequency, damping = ringing(swing_of(case.build, case.tip)[24:, 0], 24)
    assert frequency == pytest.approx(2.0, rel=case.tuning) and damping == pytest.approx(
        0.1, rel=case.fading
    )


@pytest.mark.parametrize(
    "change",
    [
        {"fps": 30},
        {"fps": 60},
        {"scale": 0.01},
        {"scale": 100.0},
        {"unit": 0.01},
        {"time_scale": 0.5},
        {"quality": "DRAFT"},
        {"quality": "FINAL"},
    ],
    ids=str,
)
def test_the_motion_is_the_same_at_any_rate_scale_and_quality(case, change):
    reference, other = swing_of(case.build, case.tip), swing_of(case.build, case.tip, **change)
    difference = other[:: len(other) // 18] - reference[::4]
    assert abs(difference).max() < 0.03 * abs(reference).max()


def test_the_motion_is_the_same_at_any_resolution(case):
    coarse, fine = swing_of(case.build, case.tip), swing_of(case.subdivided, case.tip)
    assert abs(fine - coarse).max() < 0.03 * abs(coarse).max()


# 5. The same input gives the same baked values.


def test_the_command_line_on_one_thread_gives_the_same_bits(obj, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"), copy=True)
    bpy.ops.physbake.bake()
    here = snapshot()
    command = [sys.executable, "-m", "physbake", "bake", "shot.blend", "-o", "out", "--threads=1"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out" / "shot.blend"))
    assert snapshot() == here


# 6 and 7. Defaults work, on real assets.


@pytest.mark.parametrize("path", characters(), ids=lambda path: path.name)
def test_defaults_work_on_a_real_character(case, path, tmp_path):
    importer = bpy.ops.import_anim.bvh if path.suffix == ".bvh" else bpy.ops.import_scene.gltf
    importer(filepath=str(path))
    objects = case.add_to_asset()
    if not objects:
        pytest.skip("it has nothing that takes this kind")
    # The capture's first frame is a calibration pose.
    frames = range(2, 25) if path.suffix == ".bvh" else FRAMES
    bpy.context.scene.frame_start = frames[0]

    def seen():
        return np.concatenate([tails_or_vertices(obj, frames) for obj in objects], axis=1)

    plain, before = seen(), snapshot()
    bpy.ops.physbake.bake()
    baked, size = seen(), size_of(plain[0])
    assert 0.0 < np.linalg.norm(baked - plain, axis=2).max() < case.reach * size
    names = [(obj.physbake.result or obj).name for obj in objects]
    assert abs(without_the_add_on(tmp_path, names, frames) - baked).max() < 1e-6 * size
    bpy.ops.physbake.clear()
    assert snapshot() == before
