"""Convex decomposition: cutting a mesh by planes, merging the parts, and hulling them."""
