"""Panels: layout only. The same ones stand in the sidebar and under Physics."""

from . import cloth, convex, game, jiggle, main, ragdoll, rigid, rope, skin, soft
from .base import in_both_places

CLASSES = (
    skin.PHYSBAKE_UL_layers,
    game.PHYSBAKE_UL_clips,
    *in_both_places(
        main.Main,
        main.Timing,
        ragdoll.Ragdoll,
        ragdoll.RagdollDetails,
        ragdoll.Part,
        ragdoll.PartShape,
        ragdoll.Explosion,
        jiggle.Bones,
        jiggle.BoneDetails,
        skin.Skin,
        skin.PaintAndWind,
        skin.SkinTools,
        soft.Soft,
        soft.SoftDetails,
        cloth.Cloth,
        cloth.ClothWeave,
        cloth.ClothWearing,
        cloth.ClothAir,
        cloth.ClothStart,
        cloth.Hair,
        cloth.HairDetails,
        rope.Rope,
        rope.RopeEnds,
        rope.RopeDetails,
        rigid.Rigid,
        rigid.RigidDetails,
        rigid.Joint,
        rigid.JointDetails,
        main.Collider,
        game.Output,
        game.Clips,
        convex.GameColliders,
    ),
    jiggle.PHYSBAKE_PT_bone,
)
