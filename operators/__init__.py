"""The operators. Each checks its context, calls into `addon`, and reports the outcome.

An operator's docstring is its tooltip, to which Blender adds the full stop.
"""

from . import (
    bake,
    caches,
    cloth,
    convex,
    directing,
    fluid,
    game,
    grab,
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
_OF_BAKES = (bake, directing, grab, caches, game, overview, quick, sharing)
CLASSES = tuple(
    each for module in (kinds, *_OF_KINDS, convex, inflate, *_OF_BAKES) for each in module.CLASSES
)
