"""The descriptors of rigid bodies and of joints."""

from ...blender.types import Context
from ...descriptor import Descriptor, KindClasses, Trait
from .overlay import joint_limits


class RigidKind(Descriptor):
    name, icon, presets = "RIGID", "RIGID_BODY", ("Material", "rigid_preset")
    traits = Trait.SOLID | Trait.SHAPES | Trait.ATTACHABLE

    def classes(self) -> KindClasses:
        from .reader import RigidsReader
        from .writer import RigidWriter

        return KindClasses(RigidsReader, RigidWriter)

    def tools(self, context: Context) -> list[tuple[str, str]]:
        world = context.scene.rigidbody_world
        return [("convert_rigid_bodies", self.icon)] if world and world.enabled else []


class JointKind(Descriptor):
    name, icon = "JOINT", "RIGID_BODY_CONSTRAINT"
    overlays = {"limits": joint_limits}
    links = frozenset({"body_a", "bone_a", "body_b", "bone_b"})
