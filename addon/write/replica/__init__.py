"""Replicas: plain copies of what a scene shows, made only of what game engines can play.

Exporters drop or approximate constraints, drivers, most modifiers and NLA layers. So a `Recording`
watches the evaluated scene, and a `Replica` rebuilds that from transforms, linear blend skinning
and shape keys. The output Bones, clips and export all work this way. A "take" is one recorded clip.
"""
