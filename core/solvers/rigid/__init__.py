"""Rigid bodies, their joints, and the ropes that hold them."""
