"""Skinning the cloths that simulated rigs wear, as those rigs advance (model/wearer.py)."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array, Points
from ...collision.shapes import Others
from ...geometry.aabbs import aabb_of_points
from ...model.source import Sample
from ...model.wearer import Wearer
from ...numerics.cubic import value_at
from ..base import StepContext
from .assembly import Assembly
from .body import DeformableModel

if TYPE_CHECKING:  # A scene of FEM bodies alone need not compile its kernels.
    from .explicit.integrator import ExplicitIntegrator


def wearer_name(model: DeformableModel) -> str:
    """The name of the shapes of the simulated rig that wears a body, if one does."""
    wearer: Wearer | None = getattr(model, "wearer", None)
    return wearer.shape_name if wearer else ""


class Wardrobe:
    """The worn bodies of an island."""

    def __init__(self, context: StepContext, models: Sequence[DeformableModel]) -> None:
        self._context = context
        self._worn: dict[int, tuple[str, Wearer]] = {  # By body: its name, and its wearer.
            index: (model.name, wearer)
            for index, model in enumerate(models)
            if (wearer := getattr(model, "wearer", None))
        }
        self.last_cages: dict[int, Points] = {}  # As the last step left them. It is all its state.

    def begin_step(self, assembly: Assembly, fractions: tuple[float, float]) -> None:
        """Make the bodies follow their wearers, who have taken the step."""
        before, self.last_cages = self.last_cages, self._cages(fractions[1])
        for index, cage in self.last_cages.items():
            assembly.bodies[index].follow(before[index], cage, fractions)

    def posed(self, sample: Sample, fraction: float) -> Sample:
        """The sample at one end of the frame, with the cages that the rigs' tracks will give."""
        cages = self._cages(fraction).items()
        return {**sample, **{(self._worn[index][0], "cage"): cage for index, cage in cages}}

    def launch(self, assembly: Assembly, integrator: "ExplicitIntegrator", others: Others) -> None:
        """Tie each body's pins to its wearer's shapes. It must have been released."""
        self.last_cages = self._cages(0.0)
        self.tie(assembly, integrator, others, self._worn)

    def tie(
        self,
        assembly: Assembly,
        integrator: "ExplicitIntegrator",
        others: Others,
        indices: Iterable[int],
    ) -> None:
        """The same for some bodies, which need not all be worn."""
        for index in self._worn.keys() & indices:
            wearer = self._worn[index][1]
            shapes = np.flatnonzero([each.name == wearer.shape_name for each in others.all])
            groups = self._context.rigs[wearer.name].shapes_of_bones()
            weights = assembly.bodies[index].on_nodes(wearer.weights_on(groups, len(shapes)))
            masses = others.sums(others.nodes.masses)[shapes]
            integrator.wear(index, assembly.proxy_meshes.start + shapes, masses, weights)

    def include_wearers(self, aabbs: Array) -> None:
        """Grow each body's AABB round its wearer's bones, so that the two always step together."""
        for index, (_, wearer) in self._worn.items():
            heads = self._context.rigs[wearer.name].bones(0.0)[:, 3]
            aabbs[index] = aabb_of_points(np.concatenate([aabbs[index], heads]))[0]

    def _cages(self, fraction: float) -> dict[int, Points]:
        """Each body's skinned vertices, at the fraction of the frame that the rigs have reached."""
        span, cages = self._context.span, {}
        for index, (name, wearer) in self._worn.items():
            mounts = value_at(span.curve((name, "mounts")), fraction)
            unskinned = value_at(span.curve((name, "unskinned")), fraction)
            bones = self._context.rigs[wearer.name].bones(fraction)
            cages[index] = wearer.cage(bones, mounts, unskinned)
        return cages
