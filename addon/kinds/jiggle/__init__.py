"""Jiggle bones: their descriptor and reader, and editing several at once."""
