"""The calls that differ between Blender 4.3, 4.5 and 5.2.

Most concern actions. From 4.4 on, an action keeps its F-curves in a channelbag for each slot, and
whatever plays it also names a slot. Before that there are no slots, and these functions use None
for one. A "player" is an NLA strip, or an AnimData with its active action.
"""

from typing import Any

import bpy

from .types import ID, Action, FCurve, Object, PoseBone, Struct

HAS_SLOTS = bpy.app.version >= (4, 4, 0)  # Slotted actions came with Blender 4.4.
# From 4.5 on, points have a built-in shader of their own.
POINT_SHADER = "POINT_UNIFORM_COLOR" if bpy.app.version >= (4, 5, 0) else "UNIFORM_COLOR"


def new_action(name: str, owner: ID) -> Action:
    """An empty action with one slot, for the owner's type of ID."""
    action = bpy.data.actions.new(name)
    if HAS_SLOTS:
        slot = action.slots.new(owner.id_type, "Bake")
        action.layers.new("Layer").strips.new(type="KEYFRAME").channelbag(slot, ensure=True)
    else:
        action.id_root = owner.id_type
    return action


def new_action_through(name: str, helper: Object) -> Action:
    """Like `new_action`, for objects, but fast in a large file.

    `slots.new` searches the whole file, whereas a slot that is made by keying an object does not.

    helper: a temporary object to key. The slot takes its name.
    """
    if not HAS_SLOTS:
        return new_action(name, helper)
    animation = helper.animation_data_create()
    animation.action = action = bpy.data.actions.new(name)
    action.fcurve_ensure_for_datablock(helper, "location")
    animation.action = None
    only_curves(action).clear()
    return action


def add_slot(action: Action, owner: ID) -> Struct:
    """Add a slot for another owner to an action from `new_action`."""
    slot = action.slots.new(owner.id_type, owner.name)
    action.layers[0].strips[0].channelbag(slot, ensure=True)
    return slot


def only_curves(action: Action) -> Struct:
    """The collection of F-curves in an action that has one slot."""
    return action.layers[0].strips[0].channelbags[0].fcurves if HAS_SLOTS else action.fcurves


def curves_of(player: Struct) -> list[FCurve]:
    """The F-curves that an AnimData's active action, or an NLA strip, plays."""
    return curves_in(player.action, slot_of(player)) if player.action else []


def curves_in(action: Action, slot: Struct | None) -> list[FCurve]:
    return [curve for curves in curve_lists(action, slot) for curve in curves]


def curve_lists(action: Action, slot: Struct | None) -> list[Struct]:
    """The collections of F-curves that an action has for a slot."""
    if not HAS_SLOTS:
        return [action.fcurves]
    strips = [strip for layer in action.layers for strip in layer.strips]
    bags = [strip.channelbag(slot) for strip in strips] if slot else []
    return [bag.fcurves for bag in bags if bag]


def slot_of(player: Struct) -> Struct | None:
    return player.action_slot if HAS_SLOTS else None


def only_slot(action: Action) -> Struct | None:
    return action.slots[0] if HAS_SLOTS else None


def assign(player: Struct, action: Action, slot: Struct | None) -> None:
    player.action = action
    if HAS_SLOTS:
        player.action_slot = slot


def inputs_of(modifier: Struct) -> dict[str, Any]:
    """The values of a Geometry Nodes modifier's inputs, by their identifiers."""
    if modifier.type != "NODES":
        return {}
    # Older versions keep them as custom properties of the modifier.
    if not hasattr(modifier, "properties"):
        return dict(modifier.items())
    inputs = getattr(modifier.properties, "inputs", None)
    names = (each for each in dir(inputs) if each.startswith("Socket_"))
    return {name: getattr(getattr(inputs, name), "value", None) for name in names}


def selection_holder(bone: PoseBone) -> Struct:
    """The struct with a pose bone's `select`: itself in Blender 5, and its bone before that."""
    return bone if hasattr(bone, "select") else bone.bone


def node_tree_of(owner: ID) -> ID:
    """The node tree of a material or a world, which is made if there is none."""
    if owner.node_tree is None:
        owner.use_nodes = True
    return owner.node_tree
