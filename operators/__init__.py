"""Operators: they check the context, call into addon/, and report."""

from . import bake, bones, cloth, convex, game, kinds, layers, ragdoll, rigid, rope, skin, soft

CLASSES = tuple(
    each
    for module in (
        kinds,
        layers,
        skin,
        bones,
        ragdoll,
        soft,
        cloth,
        rope,
        rigid,
        convex,
        bake,
        game,
    )
    for each in module.CLASSES
)
