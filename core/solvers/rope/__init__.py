"""Ropes: chains of segments that keep their length, solved directly."""
