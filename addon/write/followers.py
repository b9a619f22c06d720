"""Followers: keyed empties that a bone or an object copies where its own keys cannot pose it.

In Blender a driver wins over keys, and location, rotation and scale cannot express shear. A Copy
Transforms constraint has neither limit. Its target is the last of a chain of three empties, whose
product can be any affine transform. For a bone they hold the pose in armature space, so they stay
right when the armature is moved or duplicated.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import bpy
import numpy as np

from ...core.arrays import Array
from ...core.geometry.transforms import split_shear
from ...core.numerics.rotations import continuous_quaternions
from ..blender import compat, tags
from ..blender.curves import Curves, discard, new_action
from ..blender.transaction import Transaction
from ..blender.types import Action, Object, PoseBone, Struct
from ..read.context import BakeContext
from .layer import BAKE, NlaLayer, layers_of

FOLLOWER = "follower"  # The role of these empties and their actions.
_NO_ROTATION = np.array([[1.0, 0.0, 0.0, 0.0]])  # The identity quaternion.


class PoseBake(NlaLayer):
    """A layer on an object or its bones, with the followers whose constraints it keys on."""

    def __init__(self, owner: Object, action: Action) -> None:
        super().__init__(owner, action)
        self._detached: list[Object] = []  # The followers whose constraints `set_aside` removed.

    @classmethod
    def to_write_on(cls, obj: Object, context: BakeContext, transaction: Transaction) -> "PoseBake":
        """The object's layer for the bake in progress, muted. It is made if there is none yet."""
        # The last bake is set aside, so a layer that plays is from an earlier stage of this bake.
        bake = next((each for each in layers_of(obj, cls) if not each.muted), None)
        if bake is None:
            name = f"{obj.name} physbake"
            scene, samples = context.scene, context.samples
            reach = range(samples * scene.frame_start, samples * scene.frame_end + 1)
            action = new_action(obj, name, BAKE, context.stretch)
            bake = cls.create(obj, action, context.frames, reach, replaces=True)
            transaction.on_failure(bake.remove)
            transaction.name(action, name)
        bake.mute()
        return bake

    def set_aside(self, transaction: Transaction) -> None:
        """Also remove the followers' constraints, since even an idle one rounds a bone's pose."""
        super().set_aside(transaction)
        for bone, constraint in self.followers():
            self._detached.append(constraint.target)
            transaction.on_failure(attach, bone, constraint.target, constraint.name)
            bone.constraints.remove(constraint)

    def remove(self) -> None:
        with self._dropping_followers():
            super().remove()

    def keep(self) -> str:
        with self._dropping_followers():
            return super().keep()

    @contextmanager
    def _dropping_followers(self) -> Iterator[None]:
        followers = self.followers()
        yield
        for bone, constraint in followers:
            empty = constraint.target
            bone.constraints.remove(constraint)
            _discard_empties(empty)
        for empty in self._detached:
            # It was deleted with the bake of a duplicate.
            with suppress(ReferenceError):
                _discard_empties(empty)

    def followers(self) -> list[tuple[PoseBone, Struct]]:
        """The constraints that this layer keys on, each with its bone or object."""
        found = all_followers(self.owner)
        keyed = {path for path, _ in self.channels} if found else set()
        return [(bone, each) for bone, each in found if each.path_from_id("influence") in keyed]


def add_follower(
    bone: PoseBone,
    frames: range,
    stretch: float,
    poses: Array,
    home: Struct,
    transaction: Transaction,
) -> Struct:
    """Add a follower to a bone or an object, and return its constraint, with an influence of 0.

    poses: (frames, 4, 3), in armature space for a bone and in world space for an object.
    home: the collection for the empties.
    """
    *axes, scales = split_shear(poses)
    rotation, directions = (
        continuous_quaternions(each[:, None], _NO_ROTATION)[:, 0] for each in axes
    )
    # The polar decomposition. The last two rotations are inverses of each other between keys too,
    # so nothing wobbles there.
    links = (
        {"location": poses[:, 3], "rotation_quaternion": rotation},
        {"rotation_quaternion": directions, "scale": scales},
        {"rotation_quaternion": directions * (1.0, -1.0, -1.0, -1.0)},
    )
    rig, parent = bone.id_data, None
    for number, channels in enumerate(links, start=1):
        name = f"physbake {number} {rig.name}" + ("" if bone == rig else f" {bone.name}")
        empty = bpy.data.objects.new(name, None)
        tags.tag(empty, FOLLOWER)
        empty.parent, parent = parent, empty
        empty.rotation_mode = "QUATERNION"
        empty.hide_viewport = empty.hide_render = True
        home.objects.link(empty)
        action = new_action(empty, name, FOLLOWER, stretch)
        for path, rows in channels.items():
            Curves(action).add_vector(path, frames, rows)
        compat.assign(empty.animation_data_create(), action, compat.only_slot(action))
        transaction.name(empty, name)
        transaction.name(action, name)
    # It gets its final name at the commit, since the last bake's action still refers to that name.
    constraint = attach(bone, empty, "physbake new")
    transaction.name(constraint, "physbake")
    return constraint


def attach(bone: PoseBone, empty: Object, name: str) -> Struct:
    """Add a Copy Transforms constraint, with an influence of 0, to a bone or an object."""
    constraint = bone.constraints.new("COPY_TRANSFORMS")
    constraint.name, constraint.target = name, empty
    constraint.influence, constraint.owner_space = 0.0, "WORLD" if bone == bone.id_data else "POSE"
    return constraint


def _discard_empties(empty: Object) -> None:
    """Delete a chain of empties, unless a duplicate of the rig still follows it."""
    if all(other.target != empty for rig in bpy.data.objects for _, other in all_followers(rig)):
        delete_empties(empty)


def delete_empties(empty: Object) -> None:
    """Delete a follower's chain of empties, from its last, with their actions."""
    while tags.has_role(empty, FOLLOWER):
        parent, action = empty.parent, empty.animation_data and empty.animation_data.action
        bpy.data.objects.remove(empty)
        discard(action)
        empty = parent


def all_followers(rig: Object) -> list[tuple[PoseBone, Struct]]:
    """Each follower's constraint on an object or its bones, with whichever of those has it."""
    return [
        (bone, constraint)
        for bone in (rig, *(rig.pose.bones if rig.pose else ()))
        for constraint in bone.constraints
        if constraint.type == "COPY_TRANSFORMS" and tags.has_role(constraint.target, FOLLOWER)
    ]
