"""The simulations themselves: numpy and numba only, in metres, kilograms and seconds."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .geometry.hull import Hull


def decompose(
    vertices: "ArrayLike",
    triangles: "ArrayLike",
    tolerance: float = 0.01,
    max_pieces: int = 32,
    max_vertices: int = 64,
) -> list["Hull"]:
    """Convex hulls that cover a mesh, largest first. Each is a pair (vertices, triangles).

    vertices: (n, 3). triangles: (m, 3), of indices. tolerance: how far a hull may stand off the
    mesh, as a share of its diagonal. Raises ValueError for input that it cannot use.
    """
    from .convex.decomposition import hulls_of  # It brings in numba.

    return hulls_of(vertices, triangles, tolerance, max_pieces, max_vertices)
