"""Operators: they check the context, call into addon/, and report."""

from . import bake, bones, kinds, layers, skin, soft

CLASSES = tuple(
    each for module in (kinds, layers, skin, bones, soft, bake) for each in module.CLASSES
)
