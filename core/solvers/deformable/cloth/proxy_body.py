"""A cloth that is simulated as its proxy mesh (model/cloth_proxy.py), which its vertices follow."""

from dataclasses import replace
from typing import Self

import numpy as np

from ....arrays import Block, Points
from ....collision.contact.meshes import CollisionMesh
from ....geometry.detail_fit import DetailFit
from ....geometry.normals import vertex_normals
from ....geometry.smooth_binding import SmoothBinding, VertexRotations
from ....geometry.weld import average_over_welds, weld
from ....model.cloth import Cloth
from ....model.cloth_proxy import ProxyMesh
from ....model.source import Sample
from ....model.tracks import VertexTrack
from ....numerics.graphs import components
from ....settings.cloth import ClothSettings
from ....settings.declare import specs
from ..body import DeformableModel
from .body import ClothBody
from .constants import STANDARD_GRAVITY

# In edges: how far the shown surface may bulge from the proxy's flat faces, to round its folds.
# Layers keep at most 0.3 edges apart, and both may bulge.
_MAX_BULGE = 0.1
# Contact keeps the layers of one cloth at most 0.3 edges apart. So a thick cloth reports longer
# edges than it has: so many thicknesses, but at most so many of its edges.
_EDGE_PER_THICKNESS, _MAX_EDGE_RATIO = 5.0, 2.0
# In thicknesses: the least length that droops under its own weight. A limper cloth would crease
# more sharply than its thickness allows.
_MIN_BENDING_LENGTH = 5.0


class ProxyClothBody(ClothBody):
    """Its nodes are the proxy's vertices, lifted to the middle of the cloth's thickness."""

    def __init__(self, cloth: Cloth, proxy: ProxyMesh) -> None:
        rest, triangles, labels = cloth.rest, proxy.triangles, weld(cloth.rest)
        edge = np.median(np.linalg.norm(rest[triangles[:, 0]] - rest[triangles[:, 1]], axis=1))
        self._max_bulge = float(_MAX_BULGE * edge * proxy.is_coarser)
        firsts = np.unique(labels, return_index=True)[1][labels]  # The proxy uses these copies.
        lifted = rest + proxy.lifts[:, None] * vertex_normals(rest, triangles)[firsts]
        self._proxy, self._first_paints = proxy, cloth.paints
        light = replace(
            cloth,
            rest=lifted,
            triangles=triangles,
            settings=_settings_for(cloth.settings, proxy, self._max_bulge),
            paints=proxy.paints,
            seams=proxy.seams,
            diagonals=cloth.diagonals[:0] if proxy.is_coarser else cloth.diagonals,
        )
        super().__init__(light)
        self._keeps_pins = cloth.settings.pin == 1.0  # Else only those of kinematic nodes hold.
        self._lifts = self.on_nodes(proxy.lifts)[:, None]
        self._lifted_faces, corners = (
            self._mesh.node_of[triangles],
            self._mesh.node_of[proxy.corners],
        )
        nodes, carriers = self.point_masses.positions, corners.clip(0)
        self._rotations = VertexRotations(nodes, self._mesh.faces)
        self._binding = SmoothBinding(nodes, rest, carriers, proxy.weights)
        self._thickness, self._fit_details = proxy.thickness, None
        if len(proxy.details.vertices):
            sheet = (nodes, self._lifted_faces)
            self._fit_details = DetailFit(*sheet, rest, proxy.details, carriers[:, 0])
        # Worn pins give a little, and a loose vertex that is sewn to nothing has no node.
        self._is_pinned, self._is_loose = proxy.is_pinned & (not self._is_worn), corners[:, 0] < 0
        # Only some of the stitches are simulated, and the seam gapes a little between them.
        self._weld_ids = components(len(rest), *labels[cloth.seams].T)[labels]

    def tuned(self, model: DeformableModel, time: float) -> Self:
        """The proxy has some of the cloth's vertices, which take changed weights as they are."""
        assert isinstance(model, Cloth)
        first, own = self._first_paints, self._proxy.paints
        changed = {k: v for k, v in model.paints.items() if not np.array_equal(v, first[k])}
        settings = _settings_for(model.settings, self._proxy, self._max_bulge)
        body = super().tuned(replace(model, settings=settings, paints={**own, **changed}), time)
        body._keeps_pins = (
            settings.pin == 1.0 and "pin_group" not in changed and not body.is_catching
        )
        return body

    def collision_mesh(self, first_node: int) -> CollisionMesh:
        mesh, edge = super().collision_mesh(first_node), self.element_size
        assert mesh.codim
        edge = min(max(_EDGE_PER_THICKNESS * self._thickness, edge), _MAX_EDGE_RATIO * edge)
        return replace(mesh, codim=mesh.codim._replace(edge_length=edge))

    def _nodes_from(self, vertices: Points) -> Points:
        return vertices + self._lifts * vertex_normals(vertices, self._lifted_faces)

    def track(self, points: Points, sample: Sample) -> VertexTrack:
        cage = sample[self._channel]
        if not self.is_released:
            return self.waiting_track(sample)
        animated = self._nodes_from(self.on_nodes(cage))
        rotations, posed = self._rotations(points), self._rotations(animated)
        rotations[self.is_kinematic] = posed[self.is_kinematic]  # A pin holds both sides.
        shown = self._shown(points, rotations)
        # A rig bends the mesh between the nodes in its own way. So where the nodes are near their
        # animation, as at the pins and on the first frame, that difference is added.
        distances = np.linalg.norm(points - animated, axis=1) / self.element_size
        if (nearness := np.maximum(1.0 - distances**2, 0.0) ** 2).any():
            differences = cage - self._shown(animated, posed)
            shown += self._binding.interpolate(nearness)[:, None] * differences
        if len(self._seams.stitches) and self._seams.are_closed:
            means = np.column_stack([average_over_welds(axis, self._weld_ids) for axis in shown.T])
            is_near = np.linalg.norm(means - shown, axis=1) < self.element_size / 2.0
            shown[is_near] = means[is_near]
        is_held = self._binding.interpolate(self.is_kinematic * 1.0) > 0.0
        is_animated = self._is_loose | self._is_pinned & (is_held | self._keeps_pins)
        shown[is_animated] = cage[is_animated]
        return VertexTrack((shown - cage).astype(np.float32))

    def _shown(self, nodes: Points, rotations: Block) -> Points:
        shown = self._binding.place(nodes, rotations, self._max_bulge)
        if self._fit_details:
            self._fit_details(shown, nodes, rotations, self._max_bulge)
        return shown


def _settings_for(settings: ClothSettings, proxy: ProxyMesh, max_bulge: float) -> ClothSettings:
    """The proxy's own, with room for all that is shown on either side of it.

    Details and wrinkles may use up half of the gap, since more would puff a tight garment out.
    """
    gap, weight = settings.thickness, settings.area_density * STANDARD_GRAVITY
    bending = max(settings.bending, weight * (_MIN_BENDING_LENGTH * proxy.thickness) ** 3)
    return replace(
        settings,
        thickness=max(gap + proxy.thickness / 2.0, proxy.margin + max(gap / 2.0, max_bulge)),
        bending=min(bending, specs(ClothSettings)["bending"].high),
    )
