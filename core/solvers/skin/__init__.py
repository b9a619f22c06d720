"""Skin: a stack of layers over an animated mesh."""
