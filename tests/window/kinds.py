"""Each kind, set up from its panel and previewed, with every subpanel open."""

import os
from importlib import import_module

import bpy
from screen import (
    FOX,
    PACKAGE,
    buttons,
    click,
    contents,
    enter,
    in_viewport,
    live,
    look_at,
    our_panels,
    picture,
    props,
    run,
    scenes,
    scroll,
    settled,
    start_afresh,
    watch_panels,
    width_of,
)

# In pixels, at the sidebar's default width.
_BESIDE_A_FIELD, _BESIDE_A_BOX = 90, 112


def open_all_panels():
    """Blender remembers a panel's state by its name, so each gets a new one."""
    order = import_module(f"{PACKAGE}.panels").CLASSES
    panels = sorted(our_panels(), key=order.index)
    for panel in reversed(panels):
        bpy.utils.unregister_class(panel)
    for panel in panels:
        members = {"bl_options": set(), "bl_idname": f"PHYSBAKE_PT_all{panel.__name__[11:]}"}
        if parent := getattr(panel, "bl_parent_id", ""):
            members["bl_parent_id"] = f"PHYSBAKE_PT_all{parent[11:]}"
        bpy.utils.register_class(type(members["bl_idname"], (panel,), members))
    watch_panels()


def clipped_labels():
    return [
        each.text
        for each in (yield from buttons())
        if each.field.startswith("PHYSBAKE_PG")
        and width_of(each.text) > (_BESIDE_A_BOX if each.is_checkbox else _BESIDE_A_FIELD)
    ]


def look(name):
    clipped = yield from clipped_labels()
    for page in range(3 if "PHYSBAKE_SCREEN" in os.environ else 0):
        yield from picture(f"{name}{page}")
        scroll(-800)
    scroll(10_000)
    return clipped


def fox():
    bpy.ops.import_scene.gltf(filepath=str(FOX))
    rig = next(obj for obj in bpy.data.objects if obj.pose)
    rig.scale = (0.01, 0.01, 0.01)
    for bone in rig.pose.bones:
        bone.custom_shape = None
    props.select_bones(rig, "b_LeftLeg01_015", "b_LeftLeg02_016", "b_Tail02_013")
    rig.data.bones.active = rig.data.bones["b_LeftLeg01_015"]
    bpy.ops.object.mode_set(mode="POSE")


def fox_body():
    fox()
    bpy.ops.object.mode_set(mode="OBJECT")
    props.select_only(bpy.context.object.children[0])


def hair():
    props.select_only(scenes.wardrobe.shaking_head(300))


def line():
    props.select_only(props.curve_through("Line", [(-0.5, 0, 1), (0, 0, 0.9), (0.5, 0, 1.1)]))


def joint():
    box = props.add_rigid_body(props.block("Box", (0.3, 0.3, 0.3), (0.4, 0, 0.5)))
    bpy.ops.object.empty_add(location=(0, 0, 0.5), radius=0.4)
    settings = bpy.context.object.physbake.joint
    settings.body_b, settings.use_limits, settings.frequency = box, True, 1.0


def ball():
    bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=3, radius=0.5, location=(0, 0, 0.6))


SUBJECTS = {
    "Jiggle Bones": fox,
    "Ragdoll": fox,
    "Skin": fox_body,
    "Soft Body": ball,
    "Cloth": lambda: bpy.ops.mesh.primitive_grid_add(size=1.0, location=(0, 0, 0.6)),
    "Hair": hair,
    "Rope": line,
    "Rigid Body": ball,
    "Liquid": ball,
    "Grains": ball,
    "Smoke": ball,
    "Ocean": lambda: bpy.ops.mesh.primitive_grid_add(x_subdivisions=64, y_subdivisions=64),
    "Joint": joint,
    "Explosion": joint,
}


def steps():
    open_all_panels()
    clipped, bpy.context.scene.frame_end = [], 24
    bpy.context.scene.physbake.overlays.tetrahedra = True
    for label, build in SUBJECTS.items():
        start_afresh()
        look_at((0.3, 0.3, 0.5), 4.0)
        with in_viewport():
            build()
        yield from click(label)
        if label == "Skin":
            yield from run(bpy.ops.physbake.skin_preset, preset="ATHLETIC")
            for name in ("FLESH", "CLOTH", "WRINKLES"):
                yield from run(bpy.ops.physbake.add_layer, type=name)
        skin = bpy.context.object.physbake.skin
        for index in range(len(skin.layers) or 1):
            skin.active_layer = index
            clipped += yield from look(label.split()[0].lower() + "_" * index)
        for joint_type in ("DISTANCE", "GENERIC") if label == "Joint" else ():
            bpy.context.object.physbake.joint.type = joint_type
            clipped += yield from look(f"joint_{joint_type.lower()}")
        if label == "Ragdoll":
            look_at((0.2, 0.2, 0.4), 2.0)
            yield from picture("overlays", for_manual=True)
        if label in {"Liquid", "Grains", "Smoke"} and bpy.app.version < (4, 5):
            continue
        plain = contents()
        yield from enter(bpy.context.scene.physbake, "preview", True)
        bpy.context.scene.frame_current = 5
        yield from settled()
        assert len(live.preview.ready_frames) == 5, (label, live.preview.status)
        bpy.context.scene.physbake.preview = False
        assert contents() == plain
    assert not clipped, f"clipped labels: {sorted(set(clipped))}"
