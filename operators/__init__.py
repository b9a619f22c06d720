"""The operators. Each checks its context, calls into `addon`, and reports the outcome.

An operator's docstring is its tooltip, to which Blender adds the full stop.
"""

from . import (
    bake,
    caches,
    cloth,
    convex,
    fluid,
    game,
    hair,
    inflate,
    jiggle,
    kinds,
    ocean,
    overview,
    quick,
    ragdoll,
    rigid,
    rope,
    sharing,
    skin,
    skin_layers,
    soft,
)

_OF_KINDS = (skin_layers, skin, jiggle, ragdoll, soft, cloth, hair, rope, rigid, fluid, ocean)
CLASSES = tuple(
    each
    for module in (kinds, *_OF_KINDS, convex, inflate, bake, caches, game, overview, quick, sharing)
    for each in module.CLASSES
)
