"""The solver of one groom. The deformable system moves its guides, and it rebuilds the strands."""

from typing import cast

import numpy as np

from ....arrays import Array, Transforms
from ....collision.colliders import still_colliders
from ....errors import BakeError
from ....geometry.barycentric import BarycentricBinding
from ....geometry.transforms import invert, transform_vectors
from ....model.hair import Hair, HairTrack
from ....model.source import Sample, Span
from ....model.tracks import Note
from ...base import StepContext
from ..constants import KINEMATIC_PIN_WEIGHT
from ..solver import DeformableSolver
from .body import HairBody
from .constants import MIN_SEGMENT_COUNT, STRAND_GAP_RATIO
from .guides import Guides, choose_guides
from .holds import Holds
from .obstacles import Obstacles, Strands
from .strands import GuidePose, HeldPoints, bend_strands


class HairSolver(DeformableSolver):
    """All that changes is in the guides, so a snapshot need not hold the strands."""

    def __init__(self, hair: Hair, context: StepContext) -> None:
        self._hair, self._colliders, settings = hair, context.colliders, hair.settings
        self._holds = holds = Holds(hair)
        groups = holds.groups()
        self._groom, chosen = choose_guides(hair.points, hair.starts, settings.guide_count, groups)
        if not len(chosen):
            raise BakeError(hair.name, "none of its curves has any length", "Groom it first")
        if groups.max() >= settings.guide_count:
            cause = "some of its pins or ties hold nothing, because they have no guide"
            context.notes.append(Note(hair.name, cause, "Raise Guides"))
        segments = np.clip(
            np.diff(hair.starts).max() - 1, MIN_SEGMENT_COUNT, settings.segment_count
        )
        self._guides = Guides(self._groom, chosen, int(segments), holds.marks())
        self._held = HeldPoints(holds.is_pinned, holds.leaders(self._groom, self._guides))
        roots = hair.points[hair.starts[:-1]]
        self._binding = BarycentricBinding(hair.scalp, hair.scalp_triangles, roots)
        self._obstacles = Obstacles(self._colliders, hair.meets, hair.points, hair.starts)
        self._gap = STRAND_GAP_RATIO * settings.thickness
        self.body_class = self._build_body
        super().__init__(hair, context)

    def launch(self, span: Span) -> None:
        self._fraction, self._origins = 0.0, self._obstacles.origins(self._gap)

    def tune(self, sample: Sample) -> None:
        self._gap = STRAND_GAP_RATIO * self._hair.settings.at(sample).thickness

    def step(self, span: Span) -> None:
        self._fraction = 1.0

    def track(self) -> HairTrack:
        pose = cast(GuidePose, super().track())
        carriers = self._binding.carriers(pose.scalp.take(self._binding.corners, axis=0))
        points = bend_strands(self._groom, self._guides, self._held, pose, carriers)
        origins = transform_vectors(carriers, self._origins) + carriers[:, 3]
        strands = Strands(points, self._hair.starts, origins, self._held.is_pinned)
        self._obstacles.keep_out(strands, self._gap, self._fraction)
        return HairTrack(points)

    def _build_body(self, hair: Hair) -> HairBody:
        """It is called at the launch, when the colliders are on the first frame."""
        binding = self._binding.picked(self._guides.strands)
        return HairBody(hair, self._guides, self._holds, binding, self._draped_guides(binding))

    def _draped_guides(self, binding: BarycentricBinding) -> Array:
        """The guides' nodes, laid over what the groom passes through. Contact cannot undo that.

        On a rig this is done in the rest pose, from which relaxation eases them into the first.
        """
        hair, guides, obstacles = self._hair, self._guides, self._obstacles
        if hair.start is not None:
            return guides.rest + np.stack(
                [guides.resampled(e.copy()) for e in hair.start.T], axis=-1
            )
        carriers = binding.carriers(hair.fitting.get(hair.lead, hair.scalp)[binding.corners])
        nodes, (count, width) = _carried(carriers, guides.rest), guides.knots.shape
        points, starts = nodes.reshape(-1, 3), np.arange(count + 1, dtype=np.int32) * width
        if hair.fitting:
            wearers = [
                each for each in self._colliders.given if (each.name, "surface") in hair.fitting
            ]
            meshes = [(hair.fitting[each.name, "surface"], each.triangles) for each in wearers]
            unposed = still_colliders(meshes)
            obstacles = Obstacles(unposed, unposed.names, points.copy(), starts)
        origins = _carried(carriers, self._origins[guides.strands, None]).reshape(-1, 3)
        is_pinned = guides.greatest(self._holds.pins).ravel() >= KINEMATIC_PIN_WEIGHT
        obstacles.keep_out(
            Strands(points, starts, origins, is_pinned), hair.settings.thickness, 0.0
        )
        return _carried(invert(carriers), nodes)


def _carried(carriers: Transforms, points: Array) -> Array:
    """points: (guides, n, 3), each row of which is moved by its own transform."""
    return np.ascontiguousarray(points @ carriers[:, :3] + carriers[:, 3:])
