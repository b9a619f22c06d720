"""The panels for a rigid body and for a joint."""

from ..addon.blender.types import Layout, Object, Struct
from .base import split_column
from .kinds import DetailsPanel, SettingsPanel


class Rigid(SettingsPanel):
    bl_label, kind = "Rigid Body", "RIGID"

    def hidden(self, obj: Object) -> list[str]:
        return ["density"] if obj.physbake.rigid.mass else []

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        layout.operator_menu_enum(
            "physbake.add_joint", "type", text="Add Joint", icon="RIGID_BODY_CONSTRAINT"
        )


class RigidDetails(DetailsPanel):
    bl_label, kind, parent = "Release and Glue", "RIGID", Rigid
    shows_colliders = True

    def hidden(self, obj: Object) -> list[str]:
        return [] if obj.physbake.rigid.shape in ("AUTO", "PIECES") else ["max_pieces"]


class Joint(SettingsPanel):
    bl_label, kind = "Joint", "JOINT"

    def hidden(self, obj: Object) -> set[str]:
        return _unused(obj.physbake.joint) | {"bone_a", "bone_b"}

    def draw_extras(self, layout: Layout, obj: Object) -> None:
        joint = obj.physbake.joint
        for side in "ab":
            if (body := getattr(joint, f"body_{side}")) and body.type == "ARMATURE":
                split_column(layout).prop_search(joint, f"bone_{side}", body.data, "bones")


class JointDetails(DetailsPanel):
    bl_label, kind, parent = "Spring, Motor and Breaking", "JOINT", Joint

    def hidden(self, obj: Object) -> set[str]:
        return _unused(obj.physbake.joint)


def _unused(joint: Struct) -> set[str]:
    """The settings that have no effect, given the joint's type and its other values."""
    turns, slides = joint.type in ("BALL", "HINGE"), joint.type in ("SLIDER", "DISTANCE")
    is_generic, seeks = joint.type == "GENERIC", joint.motor == "GOAL"
    moves = joint.type != "LOCK" and not is_generic
    is_used = {
        ("use_limits", "frequency"): moves,
        ("friction",): moves or is_generic,
        (
            "min_shift",
            "max_shift",
            "shift_spring",
            "min_turn",
            "max_turn",
            "turn_spring",
        ): is_generic,
        ("min_angle", "max_angle"): turns and joint.use_limits,
        ("max_swing",): joint.type in ("BALL", "CV") and joint.use_limits,
        ("min_travel", "max_travel"): slides and joint.use_limits,
        ("damping",): is_generic or (moves and joint.frequency > 0.0),
        ("motor_force", "motor"): turns or slides,
        ("motor_angle",): turns and seeks,
        ("motor_travel",): slides and seeks,
        ("motor_spin",): turns,
        ("motor_speed",): slides,
    }
    return {name for names, used in is_used.items() if not used for name in names}
