"""Reading an object, and working out the shapes of its collider."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.convex.decomposition import cleaned, decomposition
from ...core.errors import BakeError
from ...core.geometry.primitives import Primitive, fit_primitive
from ...core.geometry.transforms import transform_points
from ...core.geometry.weld import diagonal
from ...core.settings.convex import DecomposeSettings, FitSettings, check_size
from ...core.steps import Steps
from ..blender import arrays
from ..blender.evaluator import Evaluator, needs_own_scene
from ..blender.types import Object, Scene
from ..read.flesh import flesh_by_bone
from .pieces import Shape

_FIT_TOLERANCE = 0.02  # Finer cuts would be lost on shapes that fit them so roughly.


class Surface(NamedTuple):
    """With its modifiers, in the world, in Blender units."""

    name: str
    world: Array
    points: Array
    triangles: Array


class Outcome(NamedTuple):
    shapes: list[Shape]
    report: str
    warning: str = ""


def surfaces_of(objects: Sequence[Object], scene: Scene) -> list[Surface]:
    with Evaluator(scene, needs_own_scene(scene)) as evaluator:
        for obj in objects:
            evaluator.want_mesh(obj)
        evaluator.go_to(scene.frame_current)
        surfaces = []
        for obj in objects:
            mesh, world = evaluator[obj].data, arrays.transform_of(evaluator[obj].matrix_world)
            if not abs(np.linalg.det(world[:3])) > 1e-12 * abs(world[:3]).max() ** 3:
                raise BakeError(obj.name, "its scale is zero", "Give it a size on every axis")
            check_size(obj.name, len(mesh.loops) - 2 * len(mesh.polygons))
            points = transform_points(world, arrays.positions_of(mesh))
            surfaces.append(Surface(obj.name, world, points, arrays.triangles_of(mesh)))
    return surfaces


def hulls(surface: Surface, settings: DecomposeSettings) -> Steps[Outcome]:
    found = yield from decomposition(surface.name, surface.points, surface.triangles, settings)
    worst, warning = f"{found.protrusion:.2%}", ""
    report = f"largest protrusion {worst} of the diagonal, {found.excess:.1%} excess volume"
    if not found.is_within_tolerance:
        limit = "Max Pieces" if len(found.hulls) == settings.max_pieces else "Max Vertices"
        warning = f"the tolerance of {settings.tolerance:.2%} was not met: {worst}. Raise {limit}"
    return Outcome([Shape("HULL", *hull) for hull in found.hulls], report, warning)


def primitives(surface: Surface, settings: FitSettings) -> Steps[Outcome]:
    clouds = [cleaned(surface.name, surface.points, surface.triangles)[0]]
    if settings.max_pieces > 1:
        whole = fit_primitive(clouds[0], settings.shape)
        cutting = DecomposeSettings(_FIT_TOLERANCE, settings.max_pieces, max_vertices=256)
        found = yield from decomposition(surface.name, surface.points, surface.triangles, cutting)
        clouds = [hull.vertices for hull in found.hulls]
    shapes = []
    for cloud in clouds:
        shapes.append(fit_primitive(cloud, settings.shape))
        yield 1.0
    if settings.max_pieces > 1 and whole.volume <= sum(each.volume for each in shapes):
        shapes = [whole]
    return _outcome(shapes, [""] * len(shapes))


def flesh_of(obj: Object, scene: Scene) -> tuple[Array, dict[str, Array]]:
    """Its armature's transform, and each bone's points at rest."""
    if (rig := obj.find_armature()) is None:
        remedy = "Bind it to one, or untick For Each Bone"
        raise BakeError(obj.name, "no armature deforms it", remedy)
    by_bone = flesh_by_bone(rig, obj, scene)
    flesh = {name: points for name, points in by_bone.items() if diagonal(points)}
    if not flesh:
        raise BakeError(obj.name, "no bone has weight on it", "Paint its weights")
    return arrays.transform_of(rig.matrix_world), flesh


def bone_primitives(flesh: dict[str, Array], shape: str) -> Steps[Outcome]:
    shapes = []
    for points in flesh.values():
        shapes.append(fit_primitive(points, shape))
        yield len(shapes) / len(flesh)
    return _outcome(shapes, list(flesh))


def _outcome(shapes: Sequence[Primitive], bones: Sequence[str]) -> Outcome:
    made = [
        Shape(each.shape, *each.mesh(), each.placement, bone)
        for each, bone in zip(shapes, bones, strict=True)
    ]
    return Outcome(made, f"a volume of {sum(each.volume for each in shapes):.4g}")
