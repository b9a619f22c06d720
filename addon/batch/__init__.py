"""Baking many files in worker processes. Planning, supervising and reporting need no bpy."""
