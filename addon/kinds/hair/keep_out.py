"""A modifier that keeps out of colliders the strands that other modifiers add after the bake.

Those strands exist only in Blender, and differ between the viewport and a render. So the modifier
does with standard nodes what core/solvers/deformable/hair/obstacles.py does for the groom's own.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ....core.solvers.deformable.hair.constants import MAX_GAP_RATIO, MAX_STEERING
from ...blender.nodes import add_node
from ...blender.types import ID, Object, Struct

_SIDE = "physbake side"  # The attribute of the colliders' faces that holds their `blocking_side`.
_DEFLECTIONS = 3  # Of one edge. Each adds a ray for the edges that were stopped the time before.
_MAX_ROOT_DEPTH = 10.0  # In gaps. A deeper root was buried on purpose.
_SCALAR_RESULTS = {"DOT_PRODUCT", "LENGTH"}

Socket = Struct  # Or a plain value.


class _Builder:
    """Adds nodes to a tree. Each goes in the column after the last of those that feed it."""

    def __init__(self, tree: ID) -> None:
        self._tree, self._columns = tree, dict[Struct, int]()

    def node(
        self, kind: str, *inputs: Socket, named: Mapping[str, Socket] = {}, **settings: object
    ) -> Struct:
        """named: further links, for a node whose inputs' order depends on Blender's version."""
        feeders = (each.node for each in (*inputs, *named.values()) if hasattr(each, "node"))
        column = max((self._columns[each] + 1 for each in feeders), default=0)
        outputs = add_node(self._tree, kind, column, *inputs, **settings)
        self._columns[outputs.data] = column
        for name, socket in named.items():
            self._tree.links.new(socket, outputs.data.inputs[name])
        return outputs

    def math(self, operation: str, *inputs: Socket) -> Socket:
        return self.node("ShaderNodeMath", *inputs, operation=operation)[0]

    def vector(self, operation: str, *inputs: Socket) -> Socket:
        outputs = self.node("ShaderNodeVectorMath", *inputs, operation=operation)
        return outputs[int(operation in _SCALAR_RESULTS)]

    def add_scaled(self, start: Socket, vector: Socket, factor: Socket) -> Socket:
        return self.vector("MULTIPLY_ADD", vector, factor, start)

    def choose(self, condition: Socket, if_so: Socket, if_not: Socket) -> Socket:
        return self.node("GeometryNodeSwitch", condition, if_not, if_so, input_type="VECTOR")[0]


class _Edge(NamedTuple):
    """Fields for the edge that ends at each point."""

    tail: Socket
    origin: Socket  # Of its ray.
    length: Socket
    gap: Socket


def add_keep_out_nodes(tree: ID, sides: Mapping[Object, float], gap: float) -> None:
    """sides: the `blocking_side` of each collider. It and the gap are in the hair's space."""
    build = _Builder(tree)
    node, math, vector = build.node, build.math, build.vector
    meshes = {
        node("GeometryNodeObjectInfo", obj, transform_space="RELATIVE")["Geometry"]: side
        for obj, side in sides.items()
    }
    curves, obstacles = node("NodeGroupInput")[0], _joined(build, tree, meshes)
    position, index = (node(f"GeometryNodeInput{each}")[0] for each in ("Position", "Index"))
    number, before = node("GeometryNodeSplineParameter")["Index"], math("SUBTRACT", index, 1.0)
    goal, last_goal = (
        node("GeometryNodeSampleIndex", curves, position, at, data_type="FLOAT_VECTOR")[0]
        for at in (index, before)
    )

    # Round k of the zone places point k + 1 of every strand.
    rounds = node("GeometryNodeAttributeStatistic", curves, None, number)["Max"]
    zone = node("GeometryNodeRepeatInput", rounds).data
    zone.pair_with_output(zone_end := node("GeometryNodeRepeatOutput").data)
    rooted, is_root = curves, math("LESS_THAN", number, 0.5)
    for mesh, side in meshes.items():  # One by one, as a root's own scalp is always the nearest.
        rooted = _with_roots_raised(build, rooted, is_root, mesh, side, gap)
    tree.links.new(rooted, zone.inputs["Geometry"])
    is_due = math("COMPARE", math("SUBTRACT", number, zone.outputs["Iteration"]), 1.0, 0.5)

    previous = {"Value": position, "Index": before}
    tail = node("GeometryNodeFieldAtIndex", named=previous, data_type="FLOAT_VECTOR")[0]
    step, lag = vector("SUBTRACT", goal, last_goal), vector("SUBTRACT", last_goal, tail)
    length = vector("LENGTH", step)
    steering = math("DIVIDE", math("MULTIPLY", length, MAX_STEERING), vector("LENGTH", lag))
    aim = vector("NORMALIZE", build.add_scaled(step, lag, math("MINIMUM", steering, 1.0)))
    # A root lies in its surface, so its ray starts a little further back.
    is_first = math("COMPARE", number, 1.0, 0.5)
    origin = build.add_scaled(tail, aim, math("MULTIPLY", is_first, -gap))
    edge = _Edge(
        tail, origin, length, math("MINIMUM", math("MULTIPLY", length, MAX_GAP_RATIO), gap)
    )
    head, is_stopped = build.add_scaled(tail, aim, length), 1.0
    for _ in range(_DEFLECTIONS):
        is_stopped, entry, normal = _first_entry(build, obstacles, origin, head, is_stopped)
        head = build.choose(is_stopped, _deflected(build, edge, head, entry, normal), head)
    is_wedged, entry, _ = _first_entry(build, obstacles, origin, head, is_stopped)
    halfway = vector("SCALE", vector("ADD", tail, entry), None, None, 0.5)
    head = build.choose(is_wedged, halfway, head)

    placed = node("GeometryNodeSetPosition", zone.outputs["Geometry"], is_due, head)[0]
    tree.links.new(placed, zone_end.inputs["Geometry"])
    output = node("NodeGroupOutput", placed).data
    tree.links.new(zone_end.outputs["Geometry"], output.inputs[0])
    zone_end.location, output.location.x = output.location, output.location.x + output.width * 1.5


def _joined(build: _Builder, tree: ID, sides: Mapping[Socket, float]) -> Socket:
    """The colliders' meshes as one, whose faces know their blocking side."""
    meshes = [
        build.node("GeometryNodeStoreNamedAttribute", mesh, None, _SIDE, side, domain="CORNER")[0]
        for mesh, side in sides.items()
    ]
    joined = build.node("GeometryNodeJoinGeometry", meshes[0])
    for mesh in meshes[1:]:
        tree.links.new(mesh, joined.data.inputs[0])
    return joined[0]


def _with_roots_raised(
    build: _Builder, curves: Socket, is_root: Socket, mesh: Socket, side: float, gap: float
) -> Socket:
    """Put on a collider the roots that lie just under it, whose strands could run on inside."""
    node, math, vector = build.node, build.math, build.vector
    position, normal = (node(f"GeometryNodeInput{each}")[0] for each in ("Position", "Normal"))
    foot, normal = (
        node("GeometryNodeSampleNearestSurface", mesh, each, data_type="FLOAT_VECTOR")[0]
        for each in (position, normal)
    )
    rise = vector("SUBTRACT", foot, position)
    is_under = math("GREATER_THAN", math("MULTIPLY", vector("DOT_PRODUCT", rise, normal), side), 0)
    is_shallow = math("LESS_THAN", vector("LENGTH", rise), _MAX_ROOT_DEPTH * gap)
    is_raised = math("MULTIPLY", is_root, math("MULTIPLY", is_under, is_shallow))
    return node("GeometryNodeSetPosition", curves, is_raised, foot)[0]


def _first_entry(
    build: _Builder, obstacles: Socket, origin: Socket, head: Socket, is_cast: Socket
) -> tuple[Socket, Socket, Socket]:
    """Whether an edge is stopped, where, and the normal there. It faces against the edge."""
    node, math, vector = build.node, build.math, build.vector
    ray, side = vector("SUBTRACT", head, origin), node("GeometryNodeInputNamedAttribute", _SIDE)[0]
    reach = math("MULTIPLY", vector("LENGTH", ray), is_cast)
    cast = {"Attribute": side, "Source Position": origin, "Ray Direction": ray, "Ray Length": reach}
    hit = node("GeometryNodeRaycast", obstacles, named=cast)
    facing = math("MULTIPLY", math("SIGN", vector("DOT_PRODUCT", hit["Hit Normal"], ray)), -1.0)
    is_blocking = math("GREATER_THAN", math("MULTIPLY", hit["Attribute"], facing), -0.5)
    normal = vector("MULTIPLY", hit["Hit Normal"], facing)
    return math("MULTIPLY", hit["Is Hit"], is_blocking), hit["Hit Position"], normal


def _deflected(build: _Builder, edge: _Edge, head: Socket, entry: Socket, normal: Socket) -> Socket:
    """The head of an edge that is rotated about its tail, to a gap above a plane."""
    math, vector = build.math, build.vector
    height = vector("DOT_PRODUCT", vector("SUBTRACT", edge.tail, entry), normal)
    rise, along = math("SUBTRACT", edge.gap, height), vector("SUBTRACT", head, edge.tail)
    squares = (math("MULTIPLY", each, each) for each in (edge.length, rise))
    tangent = vector("NORMALIZE", vector("SUBTRACT", along, vector("PROJECT", along, normal)))
    run = math("SQRT", math("SUBTRACT", *squares))
    return build.add_scaled(build.add_scaled(edge.tail, normal, rise), tangent, run)
