"""From a mesh to the convex shapes that it collides as, and to its mass properties."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Points, Triangles
from ...collision.convex.shape import MAX_VERTICES, polyhedron, round_shape
from ...errors import BakeError
from ...geometry.capsules import capsule_volumes
from ...geometry.enclosure import enclosing_hull, thickened
from ...geometry.hull import Hull, hull_of
from ...geometry.mass import MassProperties, mass_properties
from ...geometry.primitives import Primitive, fit_primitive
from ...geometry.round_fit import enclosing_capsule
from ...geometry.transforms import invert, transform_points
from ...geometry.weld import diagonal, is_closed
from ...model.rigid import Decompose, Form, Rigid
from ...threads import parallel_map
from . import constants as const


class CompoundShape(NamedTuple):
    """The convex shapes of a body, in its local space, and its mass properties."""

    shapes: list[Array]  # CONVEX records.
    hulls: list[Hull]  # The same shapes as meshes.
    volume: float
    inertia: Array  # The principal moments, for a mass of 1.
    mass_frame: Array  # (4, 3): from the body's local space to the space of its mesh.


def compounds_of(members: Sequence[Rigid], decompose: Decompose) -> list[CompoundShape | None]:
    """The compound of each member that has a mesh. Equal meshes and settings share one."""
    keys = [(each.form, each.settings.shape, each.settings.max_pieces) for each in members]
    distinct = [(form, shape, pieces) for form, shape, pieces in dict.fromkeys(keys) if form]
    compounds = parallel_map(lambda key: compound_of(*key, decompose), distinct)
    known: dict[object, CompoundShape] = dict(zip(distinct, compounds, strict=True))
    return [known.get(key) for key in keys]


def compound_of(form: Form, shape: str, max_pieces: int, decompose: Decompose) -> CompoundShape:
    """The compound of one mesh. `shape` and `max_pieces` are the body's settings."""
    points, triangles = form.points, form.triangles
    if not diagonal(points):
        raise BakeError(form.name, "it has no size", "Model it, or remove its Rigid Body")
    is_solid = len(triangles) and is_closed(points, triangles)
    mass = mass_properties(points, triangles) if is_solid else None
    primitive, hulls = _fit(form, mass, shape, max_pieces, decompose)
    # An open mesh has no volume, so its mass is that of the shapes that it collides as.
    mass = mass or mass_properties(*merged_mesh(hulls))
    assert mass, "hulls are never flat"
    mass_frame = np.vstack([mass.axes, mass.centre])
    to_body = invert(mass_frame)
    hulls = [Hull(transform_points(to_body, each.vertices), each.triangles) for each in hulls]
    if primitive and primitive.shape != "BOX":
        (radius, _, height), (axis, centre) = primitive.half_sizes, primitive.placement[2:]
        ends = centre + np.outer((radius - height, height - radius), axis)
        shapes = [round_shape(transform_points(to_body, ends[: 1 + (height > radius)]), radius)]
    else:
        shapes = [polyhedron(hull) for hull in hulls]
    inertia = np.maximum(mass.inertia, const.MIN_INERTIA_RATIO * mass.inertia.max())
    return CompoundShape(shapes, hulls, mass.volume, inertia, mass_frame)


def _fit(
    form: Form, mass: MassProperties | None, shape: str, max_pieces: int, decompose: Decompose
) -> tuple[Primitive | None, list[Hull]]:
    """The box, sphere or capsule that a mesh collides as, if any; and its shapes as hulls."""
    points, triangles = form.points, form.triangles
    if shape == "AUTO":
        hull = hull_of(thickened(points))
        fills_hull = mass and abs(mass.volume / hull.volume - 1.0) < 1.0 - const.CONVEX_VOLUME_RATIO
        shape = "HULL" if fills_hull or not len(triangles) else "PIECES"
        if shape == "HULL" and _may_be_round(hull):
            fits = (fit_primitive(points, each) for each in ("SPHERE", "CAPSULE"))
            tight = (each for each in fits if hull.volume > const.ROUND_VOLUME_RATIO * each.volume)
            shape = next((each.shape for each in tight), shape)
    if shape == "HULL" or (shape == "PIECES" and not len(triangles)):
        return None, [enclosing_hull(points, MAX_VERTICES)]
    if shape == "PIECES":
        return None, decompose(form, max_pieces)
    primitive = fit_primitive(points, shape)
    mesh = primitive.mesh()
    return primitive, [Hull(transform_points(primitive.placement, mesh.vertices), mesh.triangles)]


def _may_be_round(hull: Hull) -> bool:
    """A quick test before the full fit, since a scene may hold thousands of distinct pebbles."""
    if len(hull.vertices) < const.MIN_ROUND_VERTICES:
        return False
    (volume,) = capsule_volumes(enclosing_capsule(hull.vertices)[None])
    return bool(hull.volume > const.QUICK_FIT_SLACK * const.ROUND_VOLUME_RATIO * volume)


def merged_mesh(hulls: list[Hull]) -> tuple[Points, Triangles]:
    starts = np.cumsum([0, *(len(hull.vertices) for hull in hulls)], dtype=np.int32)
    triangles = [hull.triangles + start for hull, start in zip(hulls, starts, strict=False)]
    return np.concatenate([hull.vertices for hull in hulls]), np.concatenate(triangles)
