"""The dependency graph of a scene's simulations, with a checksum of each input.

Comparing the checksums with earlier ones tells which bakes are out of date, and when the preview
must start again.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from itertools import filterfalse
from operator import attrgetter

from ...core.settings.declare import specs
from ...core.settings.timing import SceneSettings
from ...core.world.kinds import KINDS
from ..blender import tags
from ..blender.fields import fields_in
from ..blender.settings import is_simulated, kinds_of, range_holder_of
from ..blender.types import ID, Object, Scene
from ..blender.view_layer import objects_in
from ..descriptor import Trait, has_trait
from ..read.checksums.aspects import MESHES, OUTPUT, Aspects
from ..read.checksums.scene import SceneChecksums
from ..read.checksums.structs import checksum
from ..read.colliding import Colliding, collider_of, parts_in
from ..read.stack import rig_of

Sums = dict[str, dict[str, int]]  # Checksums, by an object's name and then by aspect.

# The names of the nodes that are not objects: the scene's settings, all force fields, all objects
# of one kind, and all meshes that share seams on one rig. No object's name can contain a null.
_SCENE, _FIELDS, _KIND, _ON_RIG = "\0scene", "\0fields", "\0kind ", "\0skins on "
_PARTS = "\0parts of "  # And that of the children that a solid takes in.
JOINTS, _COLLIDERS = _KIND + "JOINT", _KIND + "COLLIDER"
_BODY_GROUPS = {_KIND + name for name, kind in KINDS.items() if kind.solver}
_VAGUE = "what it meets changed"  # The reason that is given when no object can be named.
# Blender's own scene properties that affect a simulation, by their label in messages.
_SCENE_PROPERTIES = {
    "frame rate": ("render.fps", "render.fps_base", "render.frame_map_old", "render.frame_map_new"),
    "unit scale": ("unit_settings.scale_length",),
    "Simplify": ("render.use_simplify", "render.simplify_subdivision"),
}


class Inputs:
    """The checksums of all that the simulations read, and which object reads which.

    It is conservative: a collider counts as an input however far away it is.
    """

    def __init__(
        self, scene: Scene, only: Iterable[Object] | None = None, trusts_updates: bool = False
    ) -> None:
        """Walk the graph from the simulated objects, or just from those in `only`.

        trusts_updates: reuse the checksums of data for which Blender has reported no edit.
        """
        of_scene = SceneChecksums(scene)
        self.sums: Sums = {_SCENE: _scene_sums(scene, of_scene) | {"gravity": of_scene.gravity}}
        self.simulated: dict[str, Object] = {}  # Those asked for, and all that they depend on.
        self._reads: dict[str, set[str]] = defaultdict(set)
        # What each node reads at any distance. It leaves out the joints, and the bodies it meets.
        self.needs: dict[str, set[str]] = defaultdict(set)
        groups, shapes = _groups_in(scene), dict[ID, int]()
        in_scene = {obj for name in KINDS if KINDS[name].solver for obj in groups[_KIND + name]}
        waiting: list[Object | str] = list(in_scene if only is None else in_scene & set(only))
        self.needs[_SCENE] = self._reads[_SCENE] = set(map(_name_of, of_scene.sources))
        waiting += of_scene.sources
        while waiting:
            node = waiting.pop()
            if (name := _name_of(node)) in self.sums:
                continue
            if isinstance(node, str):
                sources: list[Object | str] = list(groups[node])
                self.sums[name] = {"members": checksum(sorted(map(_name_of, sources)))}
                needed = sources
            elif tags.is_ours(node):
                continue
            else:
                aspects = Aspects(node, shapes, trusts_updates)
                self.sums[name], sources = aspects.sums, [*aspects.sources, *aspects.listed]
                needed = [*aspects.sources, *filterfalse(_is_met_if_near, aspects.listed)]
                if node in in_scene:
                    self.simulated[name] = node
                    parts = [_PARTS + name] if groups.get(_PARTS + name) else []
                    sources += (met := [*_met_by(node, aspects.kinds), *parts])
                    own = _COLLIDERS if node.physbake.colliders else ""
                    needed += (each for each in met if each not in {*_BODY_GROUPS, JOINTS, own})
            self.needs[name] = set(map(_name_of, needed))
            self._reads[name] = set(map(_name_of, sources))
            waiting += sources

    def motion_sums(self) -> Sums:
        """The checksums without the Output settings, which do not affect the motion."""
        return {name: sums | {OUTPUT: 0} for name, sums in self.sums.items()}

    def reached_from(self, names: Iterable[str]) -> set[str]:
        """These nodes, and all that they read directly or indirectly."""
        return set(_propagate(dict.fromkeys(names, ""), self._reads))

    def changed_since(self, then: Sums) -> set[str]:
        """The nodes that are new, or whose own checksums differ in more than the Output."""
        return {name for name in self.sums if name not in then or self._changes(name, then)}

    def _changes(self, name: str, then: Sums) -> list[str]:
        sums, old = self.sums[name], then.get(name, {})
        skipped = {OUTPUT} if MESHES in old else {OUTPUT, MESHES}
        return [k for k in sums | old if k not in skipped and sums.get(k, 0) != old.get(k, 0)]

    def outdated(self, then: Sums, baked: set[str]) -> dict[str, str]:
        """The reason why each node is out of date, for those that are.

        then: the checksums at the time of a bake.
        baked: the names of the objects in that bake.

        A change spreads to all that read the changed node, and a specific reason overrides a vague
        one. A change of Output affects only its own object.
        """
        gone = sorted(name for name in then.keys() - self.sums.keys() if name[0] != "\0")
        direct, vague, own = (dict[str, str]() for _ in range(3))
        for name, sums in sorted(self.sums.items()):
            old, changed = then.get(name, {}), self._changes(name, then)
            if old and sums.get(OUTPUT, 0) != old.get(OUTPUT, 0):
                own[name] = "its Output changed"
            if name == _SCENE and changed:
                direct[name] = f"the scene's {changed[0]} changed"
            elif name[0] == "\0":
                vague |= {name: f'"{gone[0]}" is gone' if gone else _VAGUE} if changed else {}
            elif not old:
                direct[name] = f'"{name}" is new'
            elif changed:
                direct[name] = f'the {" and ".join(changed[:2])} of "{name}" changed'
            elif name in self.simulated and name not in baked:
                vague[name] = f'it was baked without "{name}"'
        readers = defaultdict(set)
        for name, sources in self._reads.items():
            for source in sources:
                readers[source].add(name)
        return own | _propagate(vague, readers) | _propagate(direct, readers)


def _propagate(starts: Mapping[str, str], onward: Mapping[str, set[str]]) -> dict[str, str]:
    """Search breadth first, and give each node that is reached the value of the nearest start."""
    found, waiting = dict(starts), deque(starts)
    while waiting:
        name = waiting.popleft()
        for other in onward.get(name, set()).difference(found):
            found[other] = found[name]
            waiting.append(other)
    return found


def _is_met_if_near(obj: Object) -> bool:
    """Whether it is a simulated body and no collider, so that its distance is known."""
    return is_simulated(obj) and not (collider_of(obj) or has_trait(obj, Trait.SECONDARY))


def _name_of(node: Object | str) -> str:
    return node if isinstance(node, str) else node.name_full


def _groups_in(scene: Scene) -> dict[str, list[Object]]:
    """The members of each node that stands for a group of objects."""
    groups, colliding = defaultdict(list), Colliding()
    for obj in objects_in(scene):
        for kind in {*kinds_of(obj), *["COLLIDER"] * colliding.collides(obj)}:
            groups[_KIND + kind].append(obj)
        if has_trait(obj, Trait.SHARES_SEAMS) and (rig := rig_of(obj)):
            groups[_ON_RIG + rig.name_full].append(obj)
    groups[_FIELDS] = [obj for field in fields_in(scene) for obj in field.objects]
    for whole, parts in parts_in(objects_in(scene)).items():
        groups[_PARTS + whole.name_full] = parts if has_trait(whole, Trait.SOLID) else []
    return groups


def _met_by(obj: Object, kinds: list[str]) -> list[str]:
    """The names of the nodes, other than objects, that a simulated object reads."""
    met = [_KIND + other for kind in kinds for other in KINDS[kind].meets]
    if has_trait(obj, Trait.SHARES_SEAMS) and (rig := rig_of(obj)):
        met.append(_ON_RIG + rig.name_full)
    return [_SCENE, _FIELDS, *met]


def _scene_sums(scene: Scene, own: SceneChecksums) -> dict[str, int]:
    timing, holder = scene.physbake, range_holder_of(scene)
    sums = {"range": checksum([holder.frame_start, holder.frame_end])}
    for name, spec in specs(SceneSettings).items():
        value = getattr(timing, name)
        is_unused = spec.is_new and value == spec.default  # A bake of the release lacks it.
        if name not in {"use_scene_range", "frame_start", "frame_end"} and not is_unused:
            sums[spec.label] = own.setting(
                name, value[:] if isinstance(spec.default, tuple) else value
            )
    return sums | {
        label: checksum(attrgetter(path)(scene) for path in paths)
        for label, paths in _SCENE_PROPERTIES.items()
    }
