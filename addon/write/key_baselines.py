"""Marking baked shape keys, and telling which of them the artist has sculpted.

A checksum would not do, because Set Origin, Apply Transform and edits to the Basis change every
key. So the baseline of each key is a sketch: a sum of its offsets from the Basis, with fixed random
weights. Those operations change all sketches by one affine map, which a sculpted key does not fit.
"""

import json
import re
from itertools import compress

import numpy as np

from ...core.arrays import Array
from ..blender import arrays, tags
from ..blender.types import ID, Struct

ROLE = "keys"  # The role of the Key ID that has the baseline.
# A shape key takes no custom property. Its interpolation serves as the mark instead, since that
# does nothing while keys are relative, and stays with the key when the mesh is joined into another.
_MARK, _NO_MARK = "KEY_CATMULL_ROM", "KEY_LINEAR"
_NAMES = re.compile(r"physbake (morph )?-?\d+(\.\d+)?")
# The rounding error of a sketch, relative to the largest coordinate times the square root of the
# vertex count.
_ROUNDING = 4e-6
_REWEIGHTINGS = 30  # The iterations of reweighted least squares that fit the affine map.


def mark(block: Struct) -> None:
    block.interpolation = _MARK


def unmark(block: Struct) -> None:
    block.interpolation = _NO_MARK


def is_marked(block: Struct) -> bool:
    return block.interpolation == _MARK


def looks_baked(block: Struct) -> bool:
    """Whether a shape key has both the mark and a name that a bake would give it."""
    return is_marked(block) and bool(_NAMES.fullmatch(block.name))


def record_baseline(key: ID, blocks: list[Struct]) -> None:
    """Store the sketches of these shape keys in the tag of their Key ID."""
    of_basis, of_blocks, _ = _sketches(key, blocks)
    named = {block.name: row for block, row in zip(blocks, of_blocks.tolist(), strict=True)}
    sketches = json.dumps({"basis": of_basis.tolist(), "keys": named})
    tags.tag(key, ROLE, vertices=len(key.reference_key.points), sketches=sketches)


def edited_among(blocks: list[Struct]) -> list[Struct]:
    """The baked keys that the artist has sculpted, masked, or based another key on."""
    if not blocks:
        return []
    key, sculpted = blocks[0].id_data, set(_sculpted_among(blocks))
    details = tags.details_of(key) if tags.has_role(key, ROLE) else {}
    noted = json.loads(details.get("claimed", "[]"))
    used = sculpted | {block.relative_key for block in set(key.key_blocks).difference(blocks)}
    return [block for block in blocks if block in used or block.vertex_group or block.name in noted]


def record_edited_keys(key: ID) -> None:
    """Record which keys are edited, before Edit Mode can add or delete vertices and hide that."""
    if tags.has_role(key, ROLE):
        edited = edited_among([block for block in key.key_blocks[1:] if is_marked(block)])
        tags.details_of(key)["claimed"] = json.dumps([block.name for block in edited])


def has_same_vertices(key: ID) -> bool:
    """Whether the mesh has as many vertices as when it was baked. A joined mesh has more."""
    count = len(key.reference_key.points)
    return tags.has_role(key, ROLE) and tags.details_of(key)["vertices"] == count


def _sculpted_among(blocks: list[Struct]) -> list[Struct]:
    """The keys that no longer fit the baseline. With another vertex count, none can be told."""
    if not has_same_vertices(key := blocks[0].id_data):
        return []
    baseline = json.loads(tags.details_of(key)["sketches"])
    of_basis, now, tolerance = _sketches(key, blocks)
    then = np.array(list(baseline["keys"].values()))
    if not np.isfinite(now).all():
        return []
    if not np.allclose(of_basis, baseline["basis"], rtol=0.0, atol=tolerance):
        row_of = {name: row for row, name in enumerate(baseline["keys"])}
        known = [index for index, block in enumerate(blocks) if block.name in row_of]
        rows = [row_of[blocks[index].name] for index in known]
        moved = _mapped(then, rows, now[known], np.array(baseline["basis"]), of_basis, tolerance)
        then = max(then, moved, key=lambda each: _fits(now, each, tolerance).sum())
        if _fits(now, then, tolerance).mean() <= 0.5:  # The whole mesh was reshaped.
            return []
    return list(compress(blocks, ~_fits(now, then, tolerance)))


def _fits(now: Array, then: Array, tolerance: float) -> Array:
    """For each present sketch, whether it matches any of the baseline's, as keys can be renamed."""
    return np.array([abs(then - each).max(axis=1).min() <= tolerance for each in now])


def _mapped(
    then: Array, rows: list[int], now: Array, basis_then: Array, basis_now: Array, tolerance: float
) -> Array:
    """The sketches `then`, through the affine map that takes `then[rows]` nearest to `now`.

    The fit minimises the absolute error, so a few sculpted keys do not bend it. The sketches of the
    Basis constrain only its linear part.
    """
    affine = np.column_stack([then, np.ones(len(then))])
    before = np.vstack([affine[rows], np.column_stack([basis_then, np.zeros(len(basis_then))])])
    after, weights = np.vstack([now, basis_now]), np.ones((len(before), 1))
    for _ in range(_REWEIGHTINGS):
        transform = np.linalg.lstsq(before * weights, after * weights, rcond=None)[0]
        errors = np.linalg.norm(before @ transform - after, axis=1, keepdims=True)
        weights = np.maximum(errors, 0.01 * tolerance) ** -0.5
    return affine @ transform


def _sketches(key: ID, blocks: list[Struct]) -> tuple[Array, Array, float]:
    """Eight sketches of the centred Basis, one of each shape key, and their rounding error."""
    basis = arrays.read(key.reference_key.points, "co", 3)
    # RandomState is the only generator whose numbers numpy promises never to change.
    weights = np.random.RandomState(0).uniform(1.0, 2.0, (len(basis), 9))
    weights *= np.random.RandomState(1).choice((-1.0, 1.0), weights.shape)
    of_basis = np.einsum("vk,vi->ki", weights[:, 1:], basis - basis.mean(axis=0, dtype=float))
    own = weights[:, 0].astype(np.float32)
    of_blocks = [own @ (arrays.read(block.points, "co", 3) - basis) for block in blocks]
    reach = max(abs(basis).max(), abs(np.array(of_blocks)).max() / len(basis) ** 0.5)
    return of_basis, np.array(of_blocks, float), _ROUNDING * reach * len(basis) ** 0.5
