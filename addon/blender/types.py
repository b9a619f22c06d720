"""Aliases for the bpy types that the add-on uses. bpy has no type stubs, so they only document."""

from typing import Any

ID = Any
Action = Any
AnimData = Any
Context = Any
Event = Any
FCurve = Any
Layout = Any
Mesh = Any
Object = Any
PoseBone = Any
Scene = Any
Struct = Any  # Any other piece of RNA: a constraint, a modifier, a strip, a property group.
