"""The Fracture job, which replaces meshes by their shards. Only its last step changes the scene."""

from collections.abc import Generator, Sequence

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ....core.errors import BakeError
from ....core.settings.declare import specs
from ....core.settings.rigid import FractureSettings, RigidSettings
from ....core.steps import Progress, Steps
from ...authoring import check_editable, enable
from ...blender import arrays, compat, tags
from ...blender.evaluator import Evaluator, needs_own_scene
from ...blender.settings import has_kind
from ...blender.types import ID, Mesh, Object, Scene, Struct
from ...blender.work import SteppedJob, compiling, timed
from ...write import bakes
from ...write.generated import collection_beside
from ...write.last_bakes import clear

SHARD = "shard"  # The role in each shard's tag.
# The limit on faces times pieces. The time grows with both, since each cell is cut from a copy of
# the whole mesh.
MAX_FACE_CELLS = 200_000_000
_WAKE_SPEED = 0.3  # In m/s, for shards. It is that of a fall of 5 mm.


class FractureJob(SteppedJob):
    def __init__(self, scene: Scene, objects: Sequence[Object], settings: FractureSettings) -> None:
        self._scene, self._settings = scene, settings
        self._sources = [obj for obj in objects if obj.type == "MESH"]
        if not self._sources:
            raise BakeError(objects[0].name, "it is not a mesh", "Select the mesh to break")
        for obj in self._sources:
            check_editable(obj)
            if bakes.bakes_of(obj):
                raise BakeError(obj.name, "it is baked", "Clear it first")
        bakes.check_can_change(self._sources)
        super().__init__(self._run())

    def _run(self) -> Generator[Progress, None, None]:
        yield from compiling()
        yield from timed("Breaking", self._break())

    def _break(self) -> Steps[None]:
        from .voronoi import VoronoiFracture

        scene, settings, results = self._scene, self._settings, []
        with Evaluator(scene, needs_own_scene(scene)) as evaluator:
            for obj in self._sources:
                evaluator.want_mesh(obj)
            evaluator.go_to(scene.frame_current)
            for number, obj in enumerate(self._sources):
                mesh = evaluator.own(evaluator.mesh_copy(obj))
                world = evaluator[obj].matrix_world.copy()
                if len(mesh.polygons) * settings.pieces > MAX_FACE_CELLS:
                    cause = f"it has {len(mesh.polygons):,} faces, too many to cut so often"
                    raise BakeError(obj.name, cause, "Decimate it, or ask for fewer")
                # Apply the rotation and scale, so that the cells are not stretched in the world.
                arrays.transform_mesh(mesh, np.eye(4, 3) @ arrays.transform_of(world)[:3])
                slots = evaluator[obj].material_slots
                materials = [slot.material and slot.material.original for slot in slots]
                fracture = VoronoiFracture(obj.name, mesh, inside=max(len(materials), 1))
                impact = np.array(scene.cursor.location - world.translation)
                sites = fracture.sites(settings, impact)
                shards: list[Struct] = []
                for index in range(len(sites)):
                    shards += fracture.shards_in(sites, index)
                    yield (number + index / len(sites)) / len(self._sources)
                if holes := len(fracture.holes):
                    self.warnings.append(f'"{obj.name}": its {holes} holes were covered first.')
                results.append((obj, world, materials or [None], Vector(fracture.middle), shards))

        made = [shard for result in results for shard in self._replace(*result)]
        bpy.context.view_layer.update()
        for shard in made:
            if shard.visible_get():
                shard.select_set(True)
                bpy.context.view_layer.objects.active = shard
        self.summary = f"Made {len(made)} shards"

    def _replace(
        self,
        source: Object,
        world: Matrix,
        materials: list[ID],
        middle: Vector,
        shards: list[Struct],
    ) -> list[Object]:
        """Make an object of each shard, delete any earlier shards, and hide the source.

        The shards take their rigid body settings from the earlier shards, or else from the source.
        A mass becomes a density, so that they add up to it.
        """
        old = [each for each in source.children if tags.has_role(each, SHARD)]
        model = old[0] if old else source
        is_rigid = has_kind(model, "RIGID")
        values = {}
        for name in specs(RigidSettings) if is_rigid else ():
            if name != "shape" and model.physbake.rigid.is_property_set(name):
                value = getattr(model.physbake.rigid, name)
                values[name] = value[:] if isinstance(value, Vector) else value
        if mass := values.pop("mass", 0.0):
            volume = sum(each.calc_volume() for each in shards)
            values["density"] = mass / (volume * self._scene.unit_settings.scale_length**3)
        if self._settings.glue:
            values["glue"] = self._settings.glue
        waiting = {
            "stands": True,
            "wake_speed": _WAKE_SPEED / self._scene.unit_settings.scale_length,
        }
        clear(old, self._scene, in_all_scenes=True)
        bpy.data.batch_remove([*old, *{each.data for each in old if each.data.users == 1}])

        home, made, inside = collection_beside(source, self._scene), [], _inside_material()
        for number, shard in enumerate(shards):
            centre = sum((vertex.co for vertex in shard.verts), Vector()) / len(shard.verts)
            shard.transform(Matrix.Translation(-centre))
            mesh = _mesh_of(shard, [*materials, inside])
            obj = bpy.data.objects.new(f"{source.name} shard {number:03}", mesh)
            tags.tag(obj, SHARD)
            # Cancel the parent's transform, since a non-uniform scale would shear a rotating shard.
            obj.parent, obj.matrix_parent_inverse = source, world.inverted_safe()
            obj.location, obj.data.name = world.translation + middle + centre, obj.name
            home.objects.link(obj)
            for group in source.vertex_groups:
                obj.vertex_groups.new(name=group.name)
            if is_rigid or values:
                enable(obj, "RIGID")
            for name, value in (waiting | values).items():
                setattr(obj.physbake.rigid, name, value)
            made.append(obj)
        for kind in ("RIGID", "COLLIDER"):  # A hidden object would still collide.
            if has_kind(source, kind):
                getattr(source.physbake, kind.lower()).enabled = False
        if source.visible_get():
            source.select_set(False)
        source.hide_viewport = source.hide_render = True
        return made


def _mesh_of(shard: Struct, materials: list[ID]) -> Mesh:
    mesh = bpy.data.meshes.new("Shard")
    for material in materials:
        mesh.materials.append(material)
    shard.to_mesh(mesh)
    return mesh


def _inside_material() -> ID:
    if (material := bpy.data.materials.get(("Inside", None))) is None:
        material = bpy.data.materials.new("Inside")
        material.diffuse_color = colour = (0.55, 0.5, 0.42, 1.0)
        for node in compat.node_tree_of(material).nodes:
            if node.type == "BSDF_PRINCIPLED":
                node.inputs["Base Color"].default_value = colour
                node.inputs["Roughness"].default_value = 1.0
    return material
