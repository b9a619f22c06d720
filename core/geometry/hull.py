"""Convex hulls, by adding the furthest point first.

Points are snapped to a grid of integers, so every test of a side is exact. Rounding cannot then
tear the hull open, however many points lie in one plane.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from ..arrays import Array, CountTable, Indices, Layout, Points, Record, Triangles
from ..jit import inline, kernel
from ..numerics.vectors import add_scaled, cross, dot, load, norm, perpendicular, scale, sub, unit
from .normals import area_vectors, unit_rows

_GRID = 500_000.0  # Cells from the middle to the edge. A volume then just fits 64 bits.
_FLAT = 0.004 * _GRID  # What is thinner is given a peak, since a sliver would lose points.
_SLIVER = 1e-4
_TO_CORNERS = 2e-5 / _GRID  # Of points that are as far out, the corner wins.
# Not plain ints, for each of which numba would compile a function again.
_POINT, _LINE, _PLANE = np.arange(3)

FACE = np.dtype(
    [
        ("corners", "i8", 3),  # The first is -1 in a free slot.
        ("across", "i8", 3),  # The face beyond the edge that starts at each corner.
        ("normal", "i8", 3),
        ("scale", "f8"),  # From a product with the normal to a height.
        ("outside", "i8"),  # A list, through `Scratch.links`, of points that it faces.
        ("furthest", "i8"),
        ("height", "f8"),
        ("seen_by", "i8"),
    ],
    align=True,
)


class Scratch(NamedTuple):
    faces: Annotated[Array, Layout(FACE, 1)]
    cells: CountTable  # The snapped points, and two peaks.
    links: Indices
    starts: Indices  # For each point on the horizon, the new face whose edge starts there.
    slots: Indices  # Free faces, and after them those that the newest point sees.


class Hull(NamedTuple):
    """A closed convex mesh, whose triangles face outward."""

    vertices: Points
    triangles: Triangles

    @property
    def volume(self) -> float:
        return _sizes(*self)[0]

    @property
    def area(self) -> float:
        return _sizes(*self)[1]

    def planes(self) -> tuple[Array, Array]:
        """Unit normals, and the height of each face along its own."""
        normals = unit_rows(area_vectors(self.vertices, self.triangles))
        return normals, (normals * self.vertices[self.triangles[:, 0]]).sum(axis=1)


def scratch_for(count: int, most: int) -> Scratch:
    room = 4 * min(count, most) + 16
    return Scratch(
        np.empty(room, FACE),
        np.empty((count + 2, 3), np.int64),
        np.empty(count + 2, np.int32),
        np.empty(count + 2, np.int32),
        np.empty(2 * room, np.int32),
    )


def hull_of(points: Points, most: int = 1024, slack: float = 3e-5) -> Hull:
    """With over `most` vertices, it is the hull of the `most` that stick out furthest.

    slack: the share of its size by which a point may be left outside. If the points lie in a
    plane or a line, it has one or two peaks that are not among them.
    """
    points = np.ascontiguousarray(points, np.float64)
    scratch, peaks = scratch_for(len(points), most), np.zeros((2, 3))
    used = _hull(points, most, slack, scratch, peaks)
    corners = scratch.faces["corners"][:used]
    corners, is_used = corners[corners[:, 0] >= 0], np.zeros(len(points) + 2, bool)
    is_used[corners] = True
    chosen = np.flatnonzero(is_used)
    triangles = chosen.searchsorted(corners)
    is_peak = chosen >= len(points)
    vertices = points.take(chosen, axis=0, mode="clip")
    vertices[is_peak] = peaks[chosen[is_peak] - len(points)]
    return Hull(vertices, triangles.reshape(-1, 3).astype(np.int32))


def without_slivers(hull: Hull) -> Hull:
    """A vertex that is almost on an edge leaves a face whose normal is mostly rounding."""
    least = _SLIVER * np.ptp(hull.vertices, axis=0).max()
    while True:
        corners = hull.vertices[hull.triangles]
        sides = np.linalg.norm(np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1), axis=2)
        is_thin = 2.0 * np.linalg.norm(area_vectors(*hull), axis=1) < least * sides.max(axis=1)
        slivers, is_kept = hull.triangles[is_thin], np.ones(len(hull.vertices), bool)
        middles = slivers[np.arange(len(slivers)), sides[is_thin].argmax(axis=1)]
        for sliver, middle in zip(slivers, middles, strict=True):
            is_kept[middle] &= not is_kept[sliver].all()  # Never both of two that are close.
        if is_kept.all():  # One that lies in an edge or a face has normals in one plane.
            normals, spreads = hull.planes()[0], np.zeros((len(is_kept), 3, 3))
            np.add.at(spreads, hull.triangles, (normals[:, None] * normals[..., None])[:, None])
            is_kept = np.linalg.eigvalsh(spreads)[:, 0] > _SLIVER**2 * 4.0
        if is_kept.all() or is_kept.sum() < 4:
            return hull
        hull = hull_of(hull.vertices[is_kept])


@kernel
def _sizes(vertices: Points, triangles: Triangles) -> tuple[float, float]:
    volume = area = 0.0
    for index in range(len(triangles)):
        a, b, c = triangles[index]
        corner = load(vertices[a])
        normal = cross(sub(load(vertices[b]), corner), sub(load(vertices[c]), corner))
        volume, area = volume + dot(normal, sub(corner, load(vertices[0]))), area + norm(normal)
    return volume / 6.0, area / 2.0


@kernel
def _hull(points: Points, most: int, slack: float, scratch: Scratch, peaks: Points) -> int:
    return build(points, most, slack, scratch, peaks)[0]


@inline
def measure(scratch: Scratch, used: int, cell: float) -> tuple[float, float]:
    """The volume and the area of what `build` made."""
    volume = area = 0.0
    for index in range(used):
        face = scratch.faces[index]
        if face.corners[0] >= 0:
            volume += dot(_real(face.normal), _real(scratch.cells[face.corners[0]]))
            area += 1.0 / face.scale
    return volume * cell**3 / 6.0, area * cell**2 / 2.0


@inline
def build(
    points: Points, most: int, slack: float, scratch: Scratch, peaks: Points
) -> tuple[int, float]:
    """Returns how many slots of faces it used, and the size of a cell."""
    faces, cells, links, starts, slots = scratch
    low = high = load(points[0])
    for index in range(len(points)):
        x, y, z = load(points[index])
        low = (min(low[0], x), min(low[1], y), min(low[2], z))
        high = (max(high[0], x), max(high[1], y), max(high[2], z))
    cell = max(max(sub(high, low)), 1e-100) / (2.0 * _GRID)
    for index in range(len(points)):
        links[index] = index - 1
        for axis in range(3):
            cells[index, axis] = round(
                (points[index, axis] - 0.5 * (low[axis] + high[axis])) / cell
            )
    cells[len(points) :][:2] = 0
    _first_tetrahedron(len(points), scratch)
    for peak in range(2):
        for axis in range(3):
            peaks[peak, axis] = cells[len(points) + peak, axis] * cell + 0.5 * (
                low[axis] + high[axis]
            )
    least, used, free = 2.0 * slack * _GRID, 4, 0
    for index in range(4):
        slots[len(faces) + index] = index
    _share_out(len(points) - 1, slots[len(faces) : len(faces) + 4], least, scratch)

    for _ in range(4, most):
        top = 0
        for index in range(1, used):
            top = index if faces[index].height > faces[top].height else top
        if faces[top].height <= 0.0:
            break
        apex, seen = faces[top].furthest, slots[len(faces) :]
        seen[0], faces[top].seen_by, count, done = top, apex, 1, 0
        while done < count:
            for side in range(3):
                other = faces[seen[done]].across[side]
                if faces[other].seen_by != apex and _above(faces[other], apex, cells) > 0:
                    seen[count], faces[other].seen_by, count = other, apex, count + 1
            done += 1

        made = count
        for index in range(count):
            face = faces[seen[index]]
            for side in range(3):
                beyond = faces[face.across[side]]
                if beyond.seen_by != apex:
                    slot = slots[free - 1] if free else used
                    used, free = used + (free == 0), max(free - 1, 0)
                    tail, head = face.corners[side], face.corners[(side + 1) % 3]
                    _set_face(faces[slot], tail, head, apex, cells)
                    faces[slot].across[0], starts[tail], seen[made] = face.across[side], slot, slot
                    made += 1
                    for back in range(3):
                        if beyond.corners[back] == head:
                            beyond.across[back] = slot
        for slot in seen[count:made]:
            following = starts[faces[slot].corners[1]]
            faces[slot].across[1], faces[following].across[2] = following, slot
        for slot in seen[:count]:
            _share_out(faces[slot].outside, seen[count:made], least, scratch)
            faces[slot].corners[0], faces[slot].height = -1, 0.0
            slots[free], free = slot, free + 1
    return used, cell


@inline
def _first_tetrahedron(count: int, scratch: Scratch) -> None:
    faces, cells = scratch.faces, scratch.cells
    a = _furthest(cells[:count], (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), _POINT)[0]
    origin = _real(cells[a])
    b, length = _furthest(cells[:count], origin, (0.0, 0.0, 0.0), _POINT)
    if length == 0.0:  # They are all one point. It gets three neighbours, on top of each other.
        b = count - 1
        cells[b, 0] += 1
    along = unit(sub(_real(cells[b]), origin), (1.0, 0.0, 0.0))
    middle = add_scaled(origin, along, 0.5 * length)
    c, width = _furthest(cells[:count], origin, along, _LINE)
    if width < _FLAT:
        c = _add_peak(cells, count, add_scaled(middle, perpendicular(along), 2.0 * _FLAT))
    normal = unit(cross(along, sub(_real(cells[c]), origin)), (0.0, 0.0, 1.0))
    d, depth = _furthest(cells[:count], origin, normal, _PLANE)
    if depth < _FLAT:
        inside = add_scaled(scale(middle, 2.0 / 3.0), _real(cells[c]), 1.0 / 3.0)
        d = _add_peak(cells, count + 1, add_scaled(inside, normal, _FLAT + depth))
    if dot(sub(_real(cells[d]), origin), normal) > 0.0:
        b, c = c, b
    corners = ((a, b, c), (b, a, d), (c, b, d), (a, c, d))
    across = ((1, 2, 3), (0, 3, 2), (0, 1, 3), (0, 2, 1))
    for index in range(4):
        _set_face(faces[index], corners[index][0], corners[index][1], corners[index][2], cells)
        for side in range(3):
            faces[index].across[side] = across[index][side]


@inline
def _furthest(cells: CountTable, origin: Any, axis: Any, rank: Any) -> tuple[int, float]:
    """From a point, a line along the axis, or a plane across it, as `rank` says."""
    best, most, found = 0, -1.0, 0.0
    for index in range(len(cells)):
        point = _real(cells[index])
        arm = sub(point, origin)
        distance = (
            abs(dot(arm, axis)) if rank == _PLANE else norm(cross(arm, axis) if rank else arm)
        )
        if distance + _TO_CORNERS * dot(point, point) > most:
            best, most, found = index, distance + _TO_CORNERS * dot(point, point), distance
    return best, found


@inline
def _add_peak(cells: CountTable, index: int, place: Any) -> int:
    for axis in range(3):
        cells[index, axis] = round(place[axis])
    return index


@inline
def _set_face(face: Record, a: int, b: int, c: int, cells: CountTable) -> None:
    face.corners[0], face.corners[1], face.corners[2] = a, b, c
    u, v = sub(load(cells[b]), load(cells[a])), sub(load(cells[c]), load(cells[a]))
    face.normal[0], face.normal[1], face.normal[2] = cross(u, v)
    face.scale = 1.0 / max(norm(_real(face.normal)), 1.0)
    face.outside, face.height, face.seen_by = -1, 0.0, -1


@inline
def _above(face: Record, point: int, cells: CountTable) -> float:
    return dot(load(face.normal), sub(load(cells[point]), load(cells[face.corners[0]])))


@inline
def _share_out(point: int, takers: Indices, least: float, scratch: Scratch) -> None:
    """Give each point of a list to the first face that it is well above."""
    while point >= 0:
        following = scratch.links[point]
        for slot in takers:
            face = scratch.faces[slot]
            height = _above(face, point, scratch.cells) * face.scale
            if height > least:
                scratch.links[point], face.outside = face.outside, point
                place = _real(scratch.cells[point])
                height += _TO_CORNERS * dot(place, place)
                if height > face.height:
                    face.furthest, face.height = point, height
                break
        point = following


@inline
def _real(row: Array) -> tuple[float, float, float]:
    return (float(row[0]), float(row[1]), float(row[2]))
