"""Writing the bodies of a divided object on a result that plays them, and previewing them."""

from collections.abc import Sequence
from typing import Any

from ....core.arrays import Array
from ....core.model.rigid import RigidTrack
from ...blender import tags
from ...blender.animation import animated_paths
from ...blender.transaction import Transaction
from ...read.context import BakeContext
from ...write.base import Display
from ...write.generated import GeneratedBake, collection_beside
from .division import Division
from .player import Player, new_player, poses_of, set_poses
from .reader import RigidsReader


def add_result(
    division: Division, poses: Sequence[Array], context: BakeContext, transaction: Transaction
) -> GeneratedBake:
    """Returns its bake, muted. poses: for each frame, from `poses_of`."""
    source, name = division.obj, f"{division.obj.name} physbake"
    timing = (context.frames, context.stretch)
    player = new_player(name, division, *timing, context.metres)
    tags.tag(tree := player.obj.modifiers[0].node_group, tags.FRAMES, helpers=player.helpers)
    for helper in player.helpers.all_objects:
        tags.tag(helper, tags.PLAYER)
    bake = GeneratedBake.adopt(source, player.obj, transaction)
    set_poses(player, poses)
    collection_beside(source, context.scene).objects.link(player.obj)
    for made in (player.obj, player.obj.data, tree):
        transaction.name(made, name)
    if animated_paths(source) & {"hide_viewport", "hide_render"}:
        context.warn(source, "its visibility is animated, so it will show beside its bake")
    return bake


class DividedDisplay(Display):
    """A player of one frame for each divided object, which itself shows as a wireframe."""

    def __init__(self, reader: RigidsReader, *_: Any) -> None:
        self._metres, self._players = reader.context.metres, list[tuple[Player, slice]]()
        for division, rows in reader.divisions():
            obj = division.obj
            player = new_player(f"{obj.name} preview", division, range(1), 1.0, self._metres)
            for each in player.made():
                tags.mark_scratch(each)
            set_poses(player, [poses_of(division.frames, self._metres)])
            player.obj.hide_select = player.obj.hide_render = True
            collection_beside(obj, reader.context.scene).objects.link(player.obj)
            if obj.display_type != "WIRE":
                obj[tags.SHOWN_AS], obj.display_type = obj.display_type, "WIRE"
            self._players.append((player, rows))

    def show(self, tracks: Sequence[RigidTrack], index: int) -> None:
        for player, rows in self._players:
            set_poses(player, [poses_of(tracks[index].frames[rows], self._metres)])

    def hide(self) -> None:
        """On a frame that is not ready, it holds the last one that it showed."""
