"""The narrow phase for convex shapes: distance, penetration, shape casts and contact manifolds.

A pair of shapes `a` and `b` is worked out in the local space of `a`, and `pose` places `b` in that
space. A normal points from b to a. A gap is a signed distance, which is negative in an overlap.
"""
