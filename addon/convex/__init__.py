"""Colliders for game engines: convex pieces and fitted primitives, made as objects."""
