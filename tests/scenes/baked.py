"""Helpers for the tests that edit a baked object."""

import bpy
import pytest

from physbake.addon.bake.inputs import Inputs
from physbake.addon.bake.staleness import statuses
from physbake.addon.demo import props

ops = bpy.ops.physbake
either_way = pytest.mark.parametrize("finish", [ops.bake, ops.clear], ids=["bake", "clear"])


def baked(make):
    obj = make()
    ops.bake()
    props.select_only(obj)
    return obj


def bake_track(owner):
    return owner.animation_data.nla_tracks["physbake"]


def reason_of(obj):
    return statuses(bpy.context.scene, Inputs(bpy.context.scene))[obj.name].reason


def rename(action):
    action.name = "Take 1"


def move_origin(obj):
    bpy.ops.object.origin_set(type="ORIGIN_GEOMETRY")
