"""A soft body's tetrahedra as a mesh, for the artist to look at."""

import bpy
import numpy as np

from ..core.geometry.tetrahedra.fill import fill
from ..core.geometry.tetrahedra.shape import boundary_of, dihedral_angles, volumes_of
from ..core.geometry.weld import welded
from ..core.scene import Soft
from ..core.steps import finished
from .bpy_types import Object, Scene
from .job import use_extension_cache
from .read.plan import plan_stages
from .read.shot import Shot
from .read.source import BlenderSource
from .transaction import Transaction
from .write import bakes
from .write.generated import collection_beside


def show(obj: Object, scene: Scene, axis: int, cut: float) -> str:
    """Add the mesh beside the object. Returns a line about the tetrahedra."""
    use_extension_cache()
    shot = Shot(scene, [])
    with Transaction() as aside, BlenderSource(shot, plan_stages(shot, [obj]), {}) as source:
        for bake in bakes.bakes_on([obj]):
            bake.set_aside(aside)
        (soft,) = finished(source.describe()).stages[0].bodies
    bakes.refresh(scene)
    assert isinstance(soft, Soft)
    _, chosen, triangles = welded(soft.rest, soft.triangles)
    nodes, tetrahedra, *_ = fill(soft.name, soft.rest[chosen], triangles, soft.settings.tet_count)

    depths = nodes[tetrahedra, axis].mean(axis=1)
    faces = boundary_of(tetrahedra[depths >= depths.min() + cut * np.ptp(depths)])
    used, corners = np.unique(faces, return_inverse=True)
    centre = (nodes.min(axis=0) + nodes.max(axis=0)) / 2.0
    mesh = bpy.data.meshes.new(f"{obj.name} tetrahedra")
    mesh.from_pydata(
        ((nodes[used] - centre) / shot.metres).tolist(), [], corners.reshape(-1, 3).tolist()
    )
    view = bpy.data.objects.new(mesh.name, mesh)
    view.location = (centre + np.array([1.1 * np.ptp(nodes[:, 0]), 0.0, 0.0])) / shot.metres
    view.show_wire = view.show_all_edges = view.hide_render = True
    collection_beside(obj, scene).objects.link(view)

    count, volume = len(tetrahedra), volumes_of(nodes, tetrahedra).sum()
    angle = np.degrees(dihedral_angles(nodes, tetrahedra).min())
    return f'"{view.name}": {count:,} tetrahedra, {volume:.4g} m³, no angle under {angle:.0f}°'
