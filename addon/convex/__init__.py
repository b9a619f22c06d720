"""Colliders for games: convex pieces and fitted shapes, as objects."""
