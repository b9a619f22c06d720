"""What holds the flesh: a core round each bone, and the parts that are bone up to the skin."""

from typing import NamedTuple

import numpy as np

from ....arrays import Array, Flags, Floats
from ....geometry.barycentric import distances_to
from ....geometry.limbs import fractions_along
from ....geometry.skinning import Binding, bind_table
from ....geometry.tetrahedra.shape import pieces_of
from ....geometry.transforms import transform_points
from ....model.tissue import Tissue
from ....numerics.graphs import Lists, owners_of
from ....numerics.ramps import smoothstep
from ..mesh import SkinMesh
from .constants import (
    CORE_FADE,
    CORE_RATIOS,
    FAT_CORE_RATIO,
    FAT_THICKNESS,
    JOINT_WEIGHTS,
    MIN_CORE,
    RIM_HOLD,
    TRUNK_QUANTILE,
)
from .volume import FleshVolume

_INFLUENCES = 4  # The most bones that move one node.


class Hold(NamedTuple):
    """For each node."""

    binding: Binding  # To the skin's bones, and after those to its object.
    strengths: Floats  # From 0 in free flesh to 1 in a bone's core.
    is_rigid: Flags  # It follows the animation exactly.
    thicknesses: Floats  # Of the flesh there, from the core to the skin, in metres.


def hold_of(mesh: SkinMesh, volume: FleshVolume, hardness: Floats, fat: Floats) -> Hold:
    """hardness, fat: for each vertex, from 0 to 1."""
    is_rigid = volume.paint_inward(hardness) > 0.9
    binding, strengths, thicknesses = (
        _round_bones(mesh, volume, fat) if mesh.skeleton else _without_bones(mesh, volume)
    )
    piece_of = pieces_of(volume.filling.tetrahedra)
    is_rigid |= (np.bincount(piece_of, (strengths > 0.5) | is_rigid) == 0)[piece_of]
    return Hold(binding, strengths, is_rigid, thicknesses)


def _round_bones(
    mesh: SkinMesh, volume: FleshVolume, fat: Floats
) -> tuple[Binding, Floats, Floats]:
    count = len(mesh.tissues)
    element = volume.filling.element_size
    owners = owners_of(Lists(*mesh.binding[:2]))
    painted = np.zeros((mesh.count, count + 1))
    painted[owners, mesh.binding.transforms] = mesh.binding.weights
    used = np.flatnonzero(painted.any(axis=0))
    bones, weights = _heaviest(volume.inward(painted[:, used]).clip(0.0))
    bones = used[bones]

    placement = mesh.first_channel("rig placement")
    heads, ends = (
        np.vstack([transform_points(placement, e), (0.0, 0.0, 0.0)])[bones] for e in mesh.limbs[:2]
    )
    arms, spans = volume.nodes[:, None] - heads, ends - heads
    distances = np.linalg.norm(arms - fractions_along(arms, spans)[..., None] * spans, axis=2)
    # A bone is rigid, so its core must not be blended with the next bone's as the skin is.
    sharp = weights / (distances + 0.2 * element) ** 6
    sharp /= sharp.sum(axis=1, keepdims=True)

    depths = mesh.bearings(mesh.first_rest, is_posed=False).depths
    tissues = np.append(mesh.tissues, Tissue.HARD)
    ratios = np.array([CORE_RATIOS[Tissue(each)] for each in tissues])
    outer = volume.inward(depths[:, None])
    radii = ratios[bones] * outer
    radii *= smoothstep(weights.max(axis=1, keepdims=True), *JOINT_WEIGHTS)
    strongest = painted.argmax(axis=1)
    for bone in np.intersect1d(np.flatnonzero(tissues == Tissue.TRUNK), strongest):
        radii[bones == bone] = ratios[bone] * np.quantile(depths[strongest == bone], TRUNK_QUANTILE)
    radii *= 1.0 - (1.0 - FAT_CORE_RATIO) * volume.paint_inward(fat)[:, None]
    thicknesses = outer[:, 0] - (sharp * radii).sum(axis=1)
    insides = (np.maximum(radii, MIN_CORE * element) - distances) / element
    grips = np.maximum(
        smoothstep(insides, -CORE_FADE, CORE_FADE), RIM_HOLD * smoothstep(insides, -1.0, 0.0)
    )
    strengths = (grips * smoothstep(weights, 0.0, 0.2)).max(axis=1)
    return (
        bind_table(bones, weights + strengths[:, None] * (sharp - weights)),
        strengths,
        thicknesses,
    )


def _heaviest(weights: Array) -> tuple[Array, Array]:
    """The columns of the largest weights in each row, and those weights, scaled to sum to 1."""
    columns = np.argsort(-weights, axis=1, kind="stable")[:, :_INFLUENCES]
    kept = np.take_along_axis(weights, columns, axis=1) + 1e-12
    return columns, kept / kept.sum(axis=1, keepdims=True)


def _without_bones(mesh: SkinMesh, volume: FleshVolume) -> tuple[Binding, Floats, Floats]:
    """The middle of each part is held, where the nodes are deeper than their neighbours."""
    depths, count = distances_to(volume.skin, mesh.triangles, volume.nodes), len(volume.nodes)
    deepest = np.maximum.reduceat(depths[volume.neighbours.items], volume.neighbours.starts[:-1])
    is_held = (depths > 0.95 * deepest) | (
        depths > (1.0 - CORE_RATIOS[Tissue.PLAIN]) * depths.max()
    )
    return (
        bind_table(np.zeros((count, 1)), np.ones((count, 1))),
        is_held.astype(np.float64),
        np.full(count, FAT_THICKNESS * mesh.size),
    )
