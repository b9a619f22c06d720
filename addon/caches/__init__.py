"""Bakes that are stored in files beside the .blend.

A cache is either a PC2 point cache, or a folder with a file for each frame. The caches of
`shot.blend` lie in the folder `shot_physbake`, which the code calls their home.
"""
