"""The table of kinds. The core's shared code knows a kind only through its entry here."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ..settings.cloth import ClothSettings
from ..settings.collider import ColliderSettings
from ..settings.declare import Choice, Settings
from ..settings.explosion import ExplosionSettings
from ..settings.fluid import GrainsSettings, LiquidSettings, SmokeSettings
from ..settings.hair import HairSettings
from ..settings.jiggle import RigSettings
from ..settings.joint import JointSettings
from ..settings.ocean import OceanSettings
from ..settings.ragdoll import RagdollSettings
from ..settings.rigid import RigidSettings
from ..settings.rope import RopeSettings
from ..settings.skin import SkinSettings
from ..settings.soft import SoftSettings


@dataclass(frozen=True)
class Kind:
    """Something that the artist can add to an object: a simulation, or a part of one."""

    choice: Choice  # Its key, its number in saved files, its label and its tooltip.
    object_types: tuple[str, ...]  # The types of Blender object that can have it.
    settings: type[Settings]
    # Its solver, as "module:class" under solvers/, or None if it is not simulated itself. It is
    # named and not imported, because importing all would slow the add-on's start.
    solver: str | None = None
    # Kinds run in rising order within a frame, unless one carries another (addon/bake/staging.py).
    order: int = 0
    # The place of its system in the world. A system resolves its contact with those before it.
    world_order: int = 5
    # How far beyond its AABB it may join an island (islands.py), in that AABB's longest sides.
    reach: float = 0.1
    meets: tuple[str, ...] = ()  # The kinds whose objects can change its motion.
    excludes: tuple[str, ...] = ()  # The kinds that its object cannot have as well.
    is_slow: bool = False  # Whether a frame can take so long that it would freeze the interface.

    def solver_class(self) -> Any:
        assert self.solver, "only a kind that is simulated has bodies"
        module, name = self.solver.split(":")
        return getattr(import_module(f"..solvers.{module}", __package__), name)


_SURFACES = ("MESH", "CURVE", "FONT", "SURFACE", "META")  # The types of object with own faces.
# The types of object that can show faces, as their own, their instances' or their children's.
_SHOWING = (*_SURFACES, "EMPTY")
_SOLIDS = ("RIGID", "RAGDOLL")
_DEFORMABLES = ("SOFT", "CLOTH", "HAIR")
_PARTICLES = ("LIQUID", "GRAINS")
_BODIES = (*_SOLIDS, *_DEFORMABLES, "ROPE")
_SURROUNDINGS = ("COLLIDER", "EXPLOSION")
_DEFORMABLES_MEET = (*_SURROUNDINGS, "JOINT", *_BODIES, *_PARTICLES)
_SOLIDS_MEET = (*_DEFORMABLES_MEET, "OCEAN")
_PARTICLES_MEET = (*_SURROUNDINGS, *_BODIES, *_PARTICLES)
_FOLLOWERS_MEET = ("COLLIDER", *_BODIES, *_PARTICLES)  # For the kinds that push nothing back.
_DEFORMING = ("SKIN", "SOFT", "CLOTH", "ROPE", "LIQUID", "GRAINS", "SMOKE", "OCEAN")
# The orders of solids, and of the kinds that join the solids' stage unless they are carried. Kinds
# of a higher order push nothing.
SOLIDS_ORDER, CARRIED_ORDER = 0, 1
# Attachments follow the systems up to this world order, which can be moved after their steps.
ATTACHMENTS_ORDER = 2

KINDS = {
    kind.choice.name: kind
    for kind in (
        Kind(
            Choice("JIGGLE", 1, "Jiggle Bones", "Chosen bones swing on springs, as keyframes"),
            ("ARMATURE",),
            RigSettings,
            "jiggle.solver:JiggleSolver",
            meets=_FOLLOWERS_MEET,
            order=2,
        ),
        Kind(
            Choice("RAGDOLL", 4, "Ragdoll", "The whole rig falls as a body, as keyframes"),
            ("ARMATURE",),
            RagdollSettings,
            "ragdoll.solver:RagdollSolver",
            world_order=1,
            reach=0.3,
            meets=_SOLIDS_MEET,
            order=SOLIDS_ORDER,
            is_slow=True,
        ),
        Kind(
            Choice("SKIN", 2, "Skin", "Layers of flesh motion over the animation, as shape keys"),
            ("MESH",),
            SkinSettings,
            "skin.solver:SkinSolver",
            meets=_FOLLOWERS_MEET,
            order=3,
            is_slow=True,
        ),
        Kind(
            Choice(
                "SOFT", 3, "Soft Body", "A solid of jelly, flesh, foam or rubber, as shape keys"
            ),
            _SURFACES,
            SoftSettings,
            "deformable.soft.body:SoftSolver",
            world_order=3,
            reach=1.0,
            excludes=("SKIN",),
            meets=_SOLIDS_MEET,
            order=CARRIED_ORDER,
            is_slow=True,
        ),
        Kind(
            Choice("CLOTH", 9, "Cloth", "A sheet that drapes, and never crosses itself"),
            _SURFACES,
            ClothSettings,
            "deformable.cloth.solver:ClothSolver",
            world_order=3,
            excludes=("SKIN", "SOFT"),
            meets=_DEFORMABLES_MEET,
            order=CARRIED_ORDER,
            is_slow=True,
        ),
        Kind(
            Choice("HAIR", 10, "Hair", "Hair curves swing, and keep their groom"),
            ("CURVES",),
            HairSettings,
            "deformable.hair.solver:HairSolver",
            world_order=3,
            meets=_DEFORMABLES_MEET,
            order=CARRIED_ORDER,
            is_slow=True,
        ),
        Kind(
            Choice(
                "ROPE", 6, "Rope", "A curve or a chain of edges hangs, swings and never stretches"
            ),
            ("CURVE", "MESH"),
            RopeSettings,
            "rope.solver:RopeSolver",
            world_order=2,
            excludes=("SOFT", "SKIN", "COLLIDER"),
            meets=_SOLIDS_MEET,
            order=CARRIED_ORDER,
            is_slow=True,
        ),
        Kind(
            Choice("RIGID", 7, "Rigid Body", "It falls, tumbles and stacks, as keyframes"),
            _SHOWING,
            RigidSettings,
            "rigid.solver:RigidSolver",
            world_order=0,
            reach=1.0,
            excludes=("SOFT", "ROPE"),
            meets=_SOLIDS_MEET,
            order=SOLIDS_ORDER,
            is_slow=True,
        ),
        Kind(
            Choice("LIQUID", 11, "Liquid", "It fills this mesh or pours from it, as a surface"),
            ("MESH",),
            LiquidSettings,
            "fluid.solver:ParticleSolver",
            meets=_PARTICLES_MEET,
            excludes=_DEFORMING,
            order=CARRIED_ORDER,
            is_slow=True,
        ),
        Kind(
            Choice("GRAINS", 12, "Grains", "Sand, snow or beads fill this mesh, or pour from it"),
            ("MESH",),
            GrainsSettings,
            "fluid.solver:ParticleSolver",
            meets=_PARTICLES_MEET,
            excludes=_DEFORMING,
            order=CARRIED_ORDER,
            is_slow=True,
        ),
        Kind(
            Choice("SMOKE", 13, "Smoke", "Smoke or fire rises from this mesh, as a volume"),
            ("MESH",),
            SmokeSettings,
            "fluid.smoke:SmokeSolver",
            meets=(*_FOLLOWERS_MEET, "SMOKE"),
            excludes=_DEFORMING,
            order=4,
            is_slow=True,
        ),
        Kind(
            Choice("OCEAN", 14, "Ocean", "Wind waves roll over this level grid, as shape keys"),
            ("MESH",),
            OceanSettings,
            "ocean.solver:OceanSolver",
            world_order=4,
            excludes=(*_DEFORMING, "RIGID"),
            order=SOLIDS_ORDER,
        ),
        Kind(
            Choice("JOINT", 8, "Joint", "Ties two bodies together here, about its z axis"),
            ("EMPTY",),
            JointSettings,
        ),
        Kind(
            Choice(
                "COLLIDER", 0, "Collider", "Simulated things cannot pass through what this shows"
            ),
            _SHOWING,
            ColliderSettings,
        ),
        Kind(
            Choice(
                "EXPLOSION",
                5,
                "Explosion",
                "On one frame, throws the simulated things round it away",
            ),
            ("EMPTY",),
            ExplosionSettings,
        ),
    )
}
