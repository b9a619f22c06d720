"""Ragdolls: their descriptor, reader, overlays and set-up tools."""
