"""Cutting a closed BMesh by a plane, and capping the cut so that it is closed again."""

import bmesh
import numpy as np
from mathutils import Vector
from mathutils.geometry import delaunay_2d_cdt

from ....core.arrays import Array
from ...blender.types import Struct


def bisect(mesh: Struct, point: Array, normal: Array, tolerance: float, material: int) -> None:
    """Keep what is behind the plane, and cap it with faces of the material slot `material`.

    The mesh's faces must be convex, and the new ones are too.
    """
    plane = {"plane_co": point.tolist(), "plane_no": normal.tolist(), "dist": tolerance}
    made = bmesh.ops.bisect_plane(
        mesh, geom=[*mesh.verts, *mesh.edges, *mesh.faces], clear_outer=True, **plane
    )
    edges = [each for each in made["geom_cut"] if isinstance(each, bmesh.types.BMEdge)]
    # A face that lies in the plane, with its solid on the removed side, is left over as a flap.
    flaps = {
        face
        for edge in edges
        for face in edge.link_faces
        if _is_flap(face, Vector(point), Vector(normal), tolerance)
    }
    bmesh.ops.delete(mesh, geom=list(flaps), context="FACES")
    edges = [edge for edge in edges if edge.is_valid]
    x = Vector(normal).orthogonal().normalized()
    axes = np.array([x, Vector(normal).cross(x)])
    loops = boundary_loops(edges)
    outlines = [np.array([vertex.co for vertex in loop]) @ axes.T for loop in loops]
    has_holes = any(_area(each) < 0.0 for each in outlines)  # A hole's outline runs clockwise.
    faces = _triangulate_with_holes(loops, outlines) if has_holes else None
    for corners in faces or loops:
        fill_loop(mesh, corners, material)
    wires = [edge for edge in edges if edge.is_valid and edge.is_wire]
    bmesh.ops.delete(mesh, geom=wires, context="EDGES")


def _is_flap(face: Struct, point: Vector, normal: Vector, tolerance: float) -> bool:
    is_flat = all(abs((vertex.co - point).dot(normal)) <= 2.0 * tolerance for vertex in face.verts)
    return is_flat and (face.normal_update() or face.normal.dot(normal) < 0.0)


def boundary_loops(edges: list[Struct]) -> list[list[Struct]]:
    """The vertices around each hole, in the winding order of a face that would fill it."""
    onward: dict[Struct, list[Struct]] = {}
    for edge in edges:
        if len(edge.link_loops) == 1:
            corner = edge.link_loops[0]
            onward.setdefault(corner.link_loop_next.vert, []).append(corner.vert)
    loops = []
    for first in onward:
        path, places = [first], {first: 0}
        while onward.get(path[-1]):
            vertex = onward[path[-1]].pop()
            if vertex in places:  # Where two holes share a vertex, each gets its own loop.
                loops.append(path[places[vertex] :])
                for each in loops[-1][1:]:
                    del places[each], path[-1]
            else:
                places[vertex] = len(path)
                path.append(vertex)
    return [loop for loop in loops if len(loop) > 2]


def fill_loop(mesh: Struct, corners: list[Struct], material: int) -> None:
    """Fill a loop with one face, or with triangles if that face would not be convex."""
    try:
        face = mesh.faces.new(corners)
    except ValueError:  # The face exists already: it is isolated, and encloses no volume.
        return
    face.material_index = material
    face.normal_update()
    if not is_convex(face):
        bmesh.ops.triangulate(mesh, faces=[face], quad_method="BEAUTY", ngon_method="BEAUTY")


def is_convex(face: Struct) -> bool:
    """Whether a face is convex and planar, to within 1e-5 of its perimeter."""
    points, normal = [vertex.co for vertex in face.verts], face.normal
    sides = [points[index] - points[index - 1] for index in range(len(points))]
    tolerance = 1e-5 * sum(leg.length for leg in sides)
    return all(
        abs((point - points[0]).dot(normal)) < tolerance
        and sides[index - 1].cross(leg).dot(normal) > -tolerance * leg.length
        for index, (point, leg) in enumerate(zip(points, sides, strict=True))
    )


def _area(outline: Array) -> float:
    """The signed area of an (n, 2) polygon, which is positive if it runs anticlockwise."""
    x, y = (outline - outline[0]).T
    return float((x * np.roll(y, -1) - y * np.roll(x, -1)).sum() / 2.0)


def _triangulate_with_holes(
    loops: list[list[Struct]], outlines: list[Array]
) -> list[list[Struct]] | None:
    """Triangulate between nested outlines, or return None if they cross each other.

    It makes a constrained Delaunay triangulation, and keeps the triangles that lie inside.
    """
    vertices = list(dict.fromkeys(vertex for loop in loops for vertex in loop))
    numbers = {vertex: number for number, vertex in enumerate(vertices)}
    edges = np.array(
        [(numbers[loop[i - 1]], numbers[loop[i]]) for loop in loops for i in range(len(loop))]
    )
    places = np.empty((len(vertices), 2))
    places[edges[:, 1]] = np.concatenate(outlines)
    points, _, triangles, sources, *_ = delaunay_2d_cdt(places.tolist(), edges.tolist(), [], 0, 0.0)
    if len(points) != len(vertices) or any(len(each) != 1 for each in sources):
        return None
    corners = np.array(sources)[:, 0][np.array(triangles, int).reshape(-1, 3)].tolist()
    # Flood fill from the inner side of each outline. Reaching an outer side means that they cross.
    sides = {
        (each[i - 1], each[i]): number for number, each in enumerate(corners) for i in range(3)
    }
    boundary = set(map(tuple, edges.tolist()))
    if not boundary <= sides.keys():
        return None
    waiting, inside = sorted({sides[side] for side in boundary}), set()
    while waiting:
        if (number := waiting.pop()) not in inside:
            inside.add(number)
            own = [(corners[number][i - 1], corners[number][i]) for i in range(3)]
            beyond = [side[::-1] for side in own if side not in boundary]
            if any(side in boundary or side not in sides for side in beyond):
                return None
            waiting += [sides[side] for side in beyond]
    return [[vertices[each] for each in corners[number]] for number in sorted(inside)]
