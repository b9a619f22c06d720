"""The error that a compressed bake may have, and the warning when it has more.

Max Error is a fraction of the diagonal of the object's bounding box.
"""

import numpy as np

from ...core.arrays import Array
from ...core.geometry.transforms import invert, transform_points
from ...core.geometry.weld import diagonal
from ...core.settings.output import OutputSettings
from ..blender.types import Object
from ..read.context import BakeContext

EXACT = 5e-5  # The error of an exact bake, as a fraction of the size: half the promised 0.01%.
_MARGIN = 0.99  # The fraction of Max Error that a fit may use. The rest is left for rounding.


def size_of(world: Array, placement: Array, rest: Array) -> float:
    """The smallest of an object's diagonals: in world axes, or in its own, posed or at rest.

    world: its posed vertices in world space.
    placement: its (4, 3) transform.
    rest: its vertices at rest, in object space.
    """
    scales = np.linalg.norm(placement[:3], axis=1)
    posed = transform_points(invert(placement), world)
    sizes = (diagonal(world), diagonal(posed * scales), diagonal(rest * scales))
    return min((size for size in sizes if size > 0.0), default=0.0)


def gain_of(transforms: Array) -> float:
    """An upper bound on the factor by which the transforms, or any blend, scale a length."""
    products = np.einsum("...ai,...bi->...ab", transforms[..., :3, :], transforms[..., :3, :])
    return float(np.sqrt(abs(products).sum(axis=-1).max()))


def allowed_error(settings: OutputSettings, size: float) -> float:
    """The distance by which a fit may miss a vertex, in the units of `size`."""
    return _MARGIN * max(settings.max_error, 0.1 * EXACT) * size


def report_error(
    obj: Object, error: float, size: float, what: str, remedy: str, context: BakeContext
) -> None:
    """Warn if the error exceeds Max Error. `what` names the means used, such as "8 morphs"."""
    if error > max(context.output_of(obj).max_error, EXACT) * size:
        cause = f"with {what}, a vertex is off by {error / size:.2%} of its diagonal"
        context.warn(obj, f"{cause}, which is more than its Max Error. {remedy}")
