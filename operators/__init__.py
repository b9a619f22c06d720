"""Operators: they check the context, call into addon/, and report."""

from . import bake, bones, kinds, layers

CLASSES = (*kinds.CLASSES, *layers.CLASSES, *bones.CLASSES, *bake.CLASSES)
