"""Reading a mesh with skin layers: their settings, weights, muscles and colliders."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from ....core.anatomy.tissues import tissues_of
from ....core.arrays import Array
from ....core.geometry.transforms import transform_points
from ....core.geometry.weld import diagonal
from ....core.model.skin import Layer, Skin
from ....core.settings.declare import chosen_groups, specs
from ....core.settings.skin import (
    LAYER_TYPES,
    ClothLayerSettings,
    CollideSettings,
    DynamicsSettings,
    FleshSettings,
    JiggleLayerSettings,
    LayerSettings,
    SkinningSettings,
)
from ....core.solvers import skin as solvers
from ....core.solvers.skin.solver import layer_class
from ....core.steps import Steps
from ...blender import arrays
from ...blender.evaluator import Evaluator
from ...blender.types import Object, Struct
from ...read import stack
from ...read.context import BakeContext
from ...read.deformable import is_deformable_mesh
from ...read.earlier import felt_bodies, tracked_bodies
from ...read.flesh import skinned_rig_of
from ...read.mesh import MeshReader
from ...read.unposed import Unposed, rest_surfaces
from ...read.weights import Weights
from .character import Character
from .layers import needs_tissues

_BYTES_PER_VERTEX_LAYER = 900  # An estimate of the solver's peak memory.
_BYTES_PER_TETRAHEDRON = 5000  # The same, for a Flesh layer.
_MOVED_BY_FORCES = DynamicsSettings | FleshSettings | ClothLayerSettings


class SkinReader(MeshReader):
    kind = "SKIN"
    fades = True

    def __init__(self, obj: Object, context: BakeContext) -> None:
        super().__init__(obj, context)
        used = [layer for layer in obj.physbake.skin.layers if layer.enabled]
        # An empty stack acts as one Jiggle layer, so that adding Skin has a visible effect.
        self._settings: list[LayerSettings] = [
            context.read(LAYER_TYPES[layer.type].settings, layer, f'the layer "{layer.name}"')
            for layer in used
        ] or [JiggleLayerSettings()]
        for settings in self._settings:
            layer_class(settings)  # Import it now, so that its kernels compile with the rest.
        self._character: Character | None = None
        self._tissues_by_rig: dict[Object, Array] = {}  # The readers of one bake share it.
        self._unposed: Unposed | None = None
        if any(layer.type != "JIGGLE" for layer in used):
            methods = {s.method for s in self._settings if isinstance(s, SkinningSettings)}
            import_module(".stack", solvers.__name__)  # So that its kernels compile with the rest.
            self._unposed = Unposed(self.cage, context, methods)

        self.feels_fields = any(isinstance(each, _MOVED_BY_FORCES) for each in self._settings)
        self._muscles = [self._listed(layer, "muscles") for layer in used] or [[]]
        self._pushers = [self._listed(layer, "pushers") for layer in used] or [[]]
        self._outside = self._outside_colliders() if self._feels_colliders() else []

    @classmethod
    def of(cls, objects: Sequence[Object], context: BakeContext) -> Sequence["SkinReader"]:
        readers = [cls(obj, context) for obj in objects]
        inner = {obj for reader in readers for muscles in reader._muscles for obj in muscles}
        groups: dict[Object, list[SkinReader]] = {}
        for reader in readers:
            reader._tissues_by_rig = readers[0]._tissues_by_rig
            # A muscle may have skin layers of its own, so it runs a stage before the skin over it.
            reader.depth = int(reader.obj not in inner)
            if reader.depth and (rig := stack.rig_of(reader.obj)):
                groups.setdefault(rig, []).append(reader)
        for rig, members in groups.items():
            character = Character(rig, [reader.obj for reader in members], inner, context)
            if character.has_several_meshes:
                import_module(".joins", solvers.__name__)  # Its kernels must compile too.
                for reader in members:
                    reader._character = character
        return readers

    @staticmethod
    def idle_reason(obj: Object) -> tuple[str, str] | None:
        layers = obj.physbake.skin.layers
        if layers and not any(layer.enabled for layer in layers):
            return "all its skin layers are off", "Switch one on"
        return None

    def solver_bytes(self) -> int:
        layers = len(self._settings) if self._unposed else 0
        tetrahedra = sum(
            each.tet_count for each in self._settings if isinstance(each, FleshSettings)
        )
        return (
            _BYTES_PER_VERTEX_LAYER * layers * self.cage.vertex_count
            + _BYTES_PER_TETRAHEDRON * tetrahedra
        )

    def feels(self, kind: str) -> bool:
        return super().feels(kind) and self._feels_colliders()

    def own_colliders(self) -> list[Object]:
        return [obj for listed in (*self._muscles, *self._pushers, self._outside) for obj in listed]

    def bound_colliders(self) -> list[Object]:
        return [obj for muscles in self._muscles for obj in muscles]

    def colliders(self) -> list[Object]:
        return list(dict.fromkeys([*self.own_colliders(), *self._pressing()]))

    def _pressing(self) -> list[Object]:
        """All that presses on it from outside. It is known once the stages are."""
        return list(dict.fromkeys([*self._outside, *felt_bodies(self)]))

    def watch(self, evaluator: Evaluator) -> None:
        super().watch(evaluator)
        if self._unposed:
            self._unposed.watch(evaluator)

    def groups(self) -> dict[str, str]:
        layers = enumerate(map(chosen_groups, self._settings))
        return {f"{row} {setting}": name for row, own in layers for setting, name in own.items()}

    def describe(self, evaluator: Evaluator) -> Steps[Skin]:
        names = set(self.groups().values())
        bones = self._unposed.bone_names() if self._unposed else set()
        groups = yield from self.cage.describe(evaluator, names | bones)
        layers = tuple(self._layer(index, groups) for index in range(len(self._settings)))
        rest = self.cage.positions(evaluator, self.context.frames[0])
        size = max(diagonal(rest), self._rig_size(evaluator))
        joins = self._character.joins.get(self.obj) if self._character else None
        skeleton = self._unposed.describe(groups) if self._unposed else None
        needs_faces = self._unposed or joins or self.context.is_measured
        triangles = self.cage.triangles() if needs_faces else np.empty((0, 3), np.int32)
        return Skin(
            self.name,
            rest,
            size,
            layers,
            triangles,
            skeleton,
            joins,
            self._tissues() if skeleton else None,
        )

    def _tissues(self) -> Array | None:
        """For each bone of its skeleton, if any layer tells a skull from a belly."""
        assert self._unposed
        if not needs_tissues(self.obj):
            return None
        rig = stack.deforming_rig(self.obj)
        if rig not in self._tissues_by_rig:
            self._tissues_by_rig[rig] = tissues_of(
                skinned_rig_of(rig, self.context, self.context.frames[0])
            )
        return self._tissues_by_rig[rig][self._unposed.rows]

    def sample(self, evaluator: Evaluator, frame: int) -> dict[str, Array]:
        strengths = [self.context.keys.now(each).strength for each in self._settings]
        return {
            "cage": self.cage.positions(evaluator, frame),
            "strength": np.array(strengths),
            **self.changed_paints(evaluator, frame),
            **(self._unposed.sample(evaluator, frame) if self._unposed else {}),
        }

    def _layer(self, index: int, groups: Weights) -> Layer:
        settings, muscles = self._settings[index], self._muscles[index]
        paints = {
            setting: self.painted(name, groups, 0.0)
            for setting, name in chosen_groups(settings).items()
        }
        weights = paints.pop("weight_group", np.ones(self.cage.vertex_count))
        pressers = set()
        if isinstance(settings, CollideSettings | _MOVED_BY_FORCES):
            own = [self._pushers[index]] if isinstance(settings, CollideSettings) else self._pushers
            pressers = {obj.name_full for listed in (*own, self._pressing()) for obj in listed}
            pressers |= {each.name for each in tracked_bodies(self)}
        rests = rest_surfaces(muscles, stack.rig_of(self.obj), self.context) if muscles else {}
        return Layer(settings, weights, paints, rests, frozenset(pressers))

    def _listed(self, layer: Struct, setting: str) -> list[Object]:
        """The meshes in a layer's collection "muscles" or "pushers", if its type has that."""
        has_it = setting in specs(LAYER_TYPES[layer.type].settings)
        collection = getattr(layer, setting) if has_it else None
        objects = collection.all_objects if collection else ()
        meshes = [obj for obj in objects if obj.type == "MESH" and obj != self.obj]
        return sorted(meshes, key=lambda obj: obj.name_full)

    def _feels_colliders(self) -> bool:
        return any(isinstance(each, CollideSettings | _MOVED_BY_FORCES) for each in self._settings)

    def _outside_colliders(self) -> list[Object]:
        """The colliders that press on the skin from outside.

        They exclude the character's other skinned meshes, which may be colliders only for its hair,
        and deformable bodies, which press on it only if they are simulated before it.
        """
        rig = stack.deforming_rig(self.obj)
        inner = {self.obj, *(obj for muscles in self._muscles for obj in muscles)}
        return [
            obj
            for obj in self.context.colliders_for(self.obj)
            if not (
                obj in inner or is_deformable_mesh(obj) or (rig and stack.deforming_rig(obj) == rig)
            )
        ]

    def _rig_size(self, evaluator: Evaluator) -> float:
        """The skeleton's diagonal in metres, or 0 without a rig.

        With it an eye gets the same size limit as the head around it, and so stays in its socket.
        """
        if not (rig := stack.rig_of(self.obj)):
            return 0.0
        ends = [arrays.read(rig.data.bones, end, 3) for end in ("head_local", "tail_local")]
        placement = arrays.transform_of(evaluator[rig].matrix_world) * self.context.metres
        return diagonal(transform_points(placement, np.concatenate(ends)))
