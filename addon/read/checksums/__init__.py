"""Checksums of all that a simulation reads, to tell when a bake or the preview is out of date.

They are needed because Blender does not report every edit. They must not change with the frame, a
bake or the preview. They are stored in the .blend, so the values that go into them and their order
are part of the format.
"""
