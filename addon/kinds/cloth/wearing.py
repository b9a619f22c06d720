"""A cloth that a simulated rig wears. If the core can skin it, the two are simulated together."""

from collections.abc import Mapping

import numpy as np

from ....core.arrays import Array
from ....core.geometry.transforms import compose, invert
from ....core.model.wearer import Wearer
from ...blender import arrays
from ...blender.animation import drivers_of
from ...blender.evaluator import Evaluator
from ...blender.types import Object, PoseBone
from ...read import stack
from ...read.base import BodyReader
from ...read.cage import Cage
from ...read.chains import ik_chains
from ...read.dependence import Dependence, Node


class Wearing:
    """Reads what the core needs to skin a cloth to the bones of another body.

    body: the reader of that one. carriers: for each bone that moves the cloth, the bone of that
    body's track which carries it.
    """

    def __init__(self, cage: Cage, body: BodyReader, carriers: dict[PoseBone, PoseBone]) -> None:
        self._cage, self.body, self._carriers = cage, body, carriers

    def watch(self, evaluator: Evaluator) -> None:
        evaluator.want_pose(self.body.obj)

    def describe(self) -> Wearer:
        """The cage must have been described."""
        bones = [*self._cage.bones, _parent_bone(self._cage.obj)]
        carriers, indices = [self._carriers.get(bone) for bone in bones], self.body.wearing_bones()
        rows = {bone: row for row, bone in enumerate(self.body.obj.pose.bones)}
        self._rows = np.array([rows.get(bone, -1) for bone in carriers])
        tracked = np.array([indices.get(bone, -1) for bone in carriers], np.int32)
        return Wearer(self.body.name, self._cage.binding, tracked)

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        cage, rig, is_carried = self._cage, self.body.obj, self._rows >= 0
        poses = arrays.transforms_of(evaluator[rig].pose.bones, "matrix")[self._rows[is_carried]]
        bones = compose(self.body.context.placement(evaluator, rig, frame), poses)
        mounts = cage.transforms(evaluator, frame).copy()
        with np.errstate(all="ignore"):  # A bone without size draws its vertices to its head.
            inverses = np.nan_to_num(invert(bones), posinf=0.0, neginf=0.0)
        mounts[is_carried] = compose(inverses, mounts[is_carried])
        unskinned = cage.evaluated(evaluator, cage.stand_in, frame)
        return {"mounts": mounts, "unskinned": unskinned.astype(np.float64)}


def wearing_of(cage: Cage, owners: Mapping[Object, BodyReader]) -> Wearing | None:
    """None unless a body of the bake moves the cloth by plain skinning or as a bone's child alone.

    owners: the body of each simulated object.
    """
    obj, parent, rig = cage.obj, _parent_bone(cage.obj), stack.rig_of(cage.obj)
    if not (cage.is_plain and rig and rig in owners and (tracked := owners[rig].wearing_bones())):
        return None
    moved = Dependence([obj]).moved_by(owners[rig].leaders(), skinning=False)
    if stack.shaping_modifiers(obj):
        deforming = (bone for bone in rig.pose.bones if bone.bone.use_deform)
        bones = [bone for bone in deforming if bone.name in obj.vertex_groups]
        is_plain = obj not in moved
    else:
        bones = [parent]
        is_plain = not (obj.constraints or drivers_of(obj) or drivers_of(obj.data.shape_keys))
    carriers = {bone: _carrier_of(bone, tracked) for bone in bones if bone in moved}
    if is_plain and carriers and all(carriers.values()):
        return Wearing(cage, owners[rig], carriers)
    return None


def _parent_bone(obj: Object) -> PoseBone | None:
    is_child = obj.parent and obj.parent.pose and obj.parent_type == "BONE"
    return obj.parent.pose.bones.get(obj.parent_bone) if is_child else None


def _carrier_of(bone: PoseBone, tracked: Mapping[Node, int]) -> PoseBone | None:
    """The nearest tracked bone at or above one, if those between only inherit its transform."""
    rig = bone.id_data
    while bone and bone not in tracked:
        path, own = bone.path_from_id(), bone.bone
        is_driven = any(curve.data_path.startswith(path) for curve in drivers_of(rig))
        is_led = is_driven or bone.constraints or any(bone in chain for chain in ik_chains(rig))
        if is_led or not own.use_inherit_rotation or own.inherit_scale != "FULL":
            return None
        bone = bone.parent
    return bone
