"""Arrays of capsules, (n, 7): the centres of both ends, then the radius."""

import numpy as np

from ..arrays import Array
from .normals import unit_rows
from .transforms import determinants

_ALONG = np.linspace(0.0, 1.0, 9)[:, None, None]  # Sample positions along a capsule's axis.
_SIDES = 10  # Of a capsule's mesh.
_LATITUDES = (-np.pi / 4.0, 0.0, 0.0, np.pi / 4.0)  # Of its rings, two round each end.


def moved_capsules(transforms: Array, capsules: Array) -> Array:
    """Apply one (4, 3) transform to all, or one to each. Radii take its mean scale."""
    ends = capsules[:, :6].reshape(-1, 2, 3) @ transforms[..., :3, :] + transforms[..., 3:, :]
    radii = capsules[:, 6] * np.cbrt(abs(determinants(transforms)))
    return np.column_stack([ends.reshape(-1, 6), radii])


def depths_in(capsules: Array, points: Array) -> Array:
    """(points, capsules): how far each point is inside each capsule. Negative outside."""
    spans = capsules[:, 3:6] - capsules[:, :3]
    x, y, z = (points[:, axis, None] - capsules[:, axis] for axis in range(3))
    squares = (spans * spans).sum(axis=1)
    along = x * spans[:, 0] + y * spans[:, 1] + z * spans[:, 2]
    fractions = np.clip(along / np.maximum(squares, 1e-300), 0.0, 1.0)
    distances = x * x + y * y + z * z + fractions * (fractions * squares - 2.0 * along)
    return capsules[:, 6] - np.sqrt(np.maximum(distances, 0.0))


def capsule_gaps(capsules: Array) -> Array:
    """(n, n): about how far apart each two capsules are. Negative where they overlap."""
    points = capsules[:, :3] + _ALONG * (capsules[:, 3:6] - capsules[:, :3])
    depths = depths_in(capsules, points.reshape(-1, 3)).reshape(len(_ALONG), len(capsules), -1)
    gaps = -depths.max(axis=0) - capsules[:, 6:]
    return np.minimum(gaps, gaps.T)


def capsule_volumes(capsules: Array) -> Array:
    lengths, radii = np.linalg.norm(capsules[:, 3:6] - capsules[:, :3], axis=1), capsules[:, 6]
    return np.pi * radii**2 * (lengths + 4.0 / 3.0 * radii)


def capsule_moments(capsules: Array) -> Array:
    """(n, 3, 3): the mean of r r^T over each solid capsule, with r measured from its centre."""
    spans, radii = capsules[:, 3:6] - capsules[:, :3], capsules[:, 6]
    lengths, axes = np.linalg.norm(spans, axis=1), unit_rows(spans)
    tube = lengths / np.maximum(lengths + 4.0 / 3.0 * radii, 1e-300)  # A fraction of the volume.
    across = radii**2 * (tube / 4.0 + (1.0 - tube) / 5.0)
    caps = lengths**2 / 4.0 + 3.0 / 8.0 * lengths * radii + radii**2 / 5.0
    along = tube * lengths**2 / 12.0 + (1.0 - tube) * caps
    outer = axes[:, :, None] * axes[:, None]
    return across[:, None, None] * np.eye(3) + (along - across)[:, None, None] * outer


def exclusive_fractions(capsules: Array) -> Array:
    """The fraction of each capsule's volume that is its own, with overlaps split evenly."""
    arms = sphere_points(24) * np.cbrt((np.arange(24) * 7 % 24 + 0.5) / 24)[:, None]
    middles = capsules[:, :3] + _ALONG[1::2] * (capsules[:, 3:6] - capsules[:, :3])
    points = middles[:, None] + arms[:, None] * capsules[:, 6:]
    counts = np.maximum((depths_in(capsules, points.reshape(-1, 3)) >= 0.0).sum(axis=1), 1)
    return (1.0 / counts).reshape(-1, len(capsules)).mean(axis=0)


def character_size(capsules: Array) -> float:
    """About a character's height, whichever way it lies, and whether it has two legs or four."""
    ends = capsules[:, :6].reshape(-1, 3)
    local, radii = ends @ principal_axes(ends).T, np.repeat(capsules[:, 6:], 2, axis=0)
    extents = np.sort((local + radii).max(axis=0) - (local - radii).min(axis=0))
    return float(max(0.6 * extents[2], extents[1]))


def principal_axes(points: Array) -> Array:
    """The points' principal axes as rows, with that of the greatest variance last."""
    arms = points - points.mean(axis=0)
    return np.linalg.eigh(np.einsum("ni,nj->ij", arms, arms))[1].T


def sphere_points(count: int) -> Array:
    """Evenly spread unit vectors, on Fibonacci's spiral."""
    heights = (2.0 * np.arange(count) + 1.0) / count - 1.0
    angles, radii = np.arange(count) * np.pi * (3.0 - np.sqrt(5.0)), np.sqrt(1.0 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])


def capsule_mesh(capsule: Array) -> tuple[Array, Array]:
    """The points and triangles of a closed mesh that has about one capsule's volume."""
    head, tail, radius = capsule[:3], capsule[3:6], capsule[6]
    axis = unit_rows(tail - head) if (tail != head).any() else np.eye(3)[2]
    tail = tail + 0.01 * radius * axis  # A ball's two middle rings must not coincide.
    across = unit_rows(np.cross(axis, np.eye(3)[abs(axis).argmin()]))
    angles, count = np.arange(_SIDES) * 2.0 * np.pi / _SIDES, _SIDES * len(_LATITUDES)
    circle = np.outer(np.cos(angles), across) + np.outer(np.sin(angles), np.cross(axis, across))
    circle *= np.sqrt(2.0 * np.pi / (_SIDES * np.sin(angles[1])))  # This gives it a circle's area.
    rings = [
        centre + radius * (np.sin(latitude) * axis + np.cos(latitude) * circle)
        for centre, latitude in zip((head, head, tail, tail), _LATITUDES, strict=True)
    ]
    points = np.vstack([*rings, head - radius * axis, tail + radius * axis])
    poles = np.full((2, _SIDES), [[count], [count + 1]])
    rows = np.vstack([poles[0], np.arange(count).reshape(-1, _SIDES), poles[1]])
    a, b, c, d = rows[:-1], np.roll(rows[:-1], -1, axis=1), np.roll(rows[1:], -1, axis=1), rows[1:]
    triangles = np.vstack([np.stack([a, b, c], -1)[1:], np.stack([a, c, d], -1)[:-1]])
    return points, triangles.reshape(-1, 3).astype(np.int32)
