"""Imports point one way and form no circle, and shared code names no kind.

Every import counts, also one inside a function or for typing alone.
"""

import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import physbake
from physbake.core.world.kinds import KINDS

ROOT = Path(physbake.__file__).resolve().parent
# For each package, its lines from the lowest up. A part imports only from its line and lower ones.
LINES = {
    "": ["core", "addon", "operators", "panels"],
    "core": [
        "arrays disk errors jit remote steps storage threads",
        "settings",
        "numerics",
        "geometry",
        "elasticity model",
        "collision",
        "solvers",
        "world",
        "anatomy compress convex",
        "standalone",
        "__init__",
    ],
    "addon": [
        "__init__ blender",
        "problems",
        "authoring caches descriptor read write",
        "kinds",
        "bake",
        "batch cli convex demo export inflate preview",
        "overlays properties watching",
        "registry",
    ],
}
DEPENDENCIES = ["numpy", "numba", "llvmlite"]  # The last comes with numba.
# The files whose job is to list the kinds.
TABLES = {"core/world/kinds", "addon/kinds/__init__", "operators/__init__", "panels/__init__"}
# `physbake.core.World` is documented to take the kinds by name.
STANDALONE = "core/standalone/bodies"
SIMULATED = [name for name, kind in KINDS.items() if kind.solver]
DEFORMABLE = {"SOFT", "CLOTH", "HAIR"}  # They have one solver.
FAMILIES = {"LIQUID": "fluid", "GRAINS": "fluid", "SMOKE": "fluid", "OCEAN": "ocean|fluid"}
# A set that holds one of these is of Blender's modifiers, some of which are spelt like kinds.
MODIFIERS = {"SOLIDIFY", "SOFT_BODY"}

TREES = {
    path.relative_to(ROOT).with_suffix("").as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for folder in LINES[""]
    for path in sorted((ROOT / folder).rglob("*.py"))
}


def imports_of(name, tree):
    """Our own files by their paths, and other packages by their top name."""
    package = ".".join(["physbake", *name.split("/")[:-1]])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package).split(".")[1:]
            for alias in node.names:
                ends = ([alias.name], [alias.name, "__init__"], [], ["__init__"])
                paths = ("/".join([*base, *end]) for end in ends)
                yield from [path for path in paths if path in TREES][:1]


IMPORTS = {name: set(imports_of(name, tree)) for name, tree in TREES.items()}


def goes_up(name, other):
    (top, part, *_), (other_top, other_part, *_) = name.split("/"), other.split("/")
    package, ends = (top, (part, other_part)) if top == other_top else ("", (top, other_top))
    if package not in LINES:
        return False
    ranks = {each: rank for rank, line in enumerate(LINES[package]) for each in line.split()}
    return ranks[ends[0]] < ranks[ends[1]]


def solver_of(name):
    return (re.findall(r"^core/solvers/(\w+)/", name) or [None])[0]


def bears_name(name, kind):
    return bool(re.search(rf"(^|[/_])({kind.lower()}|{FAMILIES.get(kind, '-')})s?($|[/_])", name))


def names_kind(name, tree, kind):
    """By its key, by its settings, or by importing a file that is its alone."""
    own = rf"(model|settings|solvers|deformable|kinds|operators|panels)/({kind.lower()}|{{}})(/|$)"
    own = own.format("fluid" if FAMILIES.get(kind) == "fluid" else "-")
    if any(re.search(own, other) for other in imports_of(name, tree)):
        return True
    foreign = {
        each
        for node in ast.walk(tree)
        if isinstance(node, ast.Set) and any(m in ast.unparse(node) for m in MODIFIERS)
        for each in ast.walk(node)
    }
    nodes = set(ast.walk(tree)) - foreign
    texts = {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
    texts |= {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    return kind in texts or any(re.match(rf"\S*physbake\.{kind.lower()}\b", each) for each in texts)


def files_naming(kind):
    """Outside the files that bear its name, and the demos."""
    return {
        name
        for name, tree in TREES.items()
        if not (bears_name(name, kind) or name.startswith("addon/demo/"))
        # Two types of skin layer are spelt like kinds.
        and not (kind in {"JIGGLE", "CLOTH"} and bears_name(name, "SKIN"))
        and names_kind(name, tree, kind)
    }


def test_imports_point_down():
    ours = ((name, other) for name in TREES for other in IMPORTS[name] if other in TREES)
    assert not [pair for pair in ours if goes_up(*pair)]


def test_no_files_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) >= len(TREES)


def test_no_solver_imports_another():
    crossing = {
        name
        for name in filter(solver_of, TREES)
        if {solver_of(other) for other in IMPORTS[name]} - {None, solver_of(name)}
    }
    assert not crossing


def test_the_core_needs_only_numpy_and_numba_and_no_import_spells_our_name():
    for name, others in IMPORTS.items():
        assert "physbake" not in others, f"{name}: an extension has another name"
        if name.startswith("core/"):
            assert others <= {*TREES, *DEPENDENCIES, *sys.stdlib_module_names}, name


@pytest.mark.parametrize("kind", SIMULATED)
def test_shared_code_names_no_kind_and_other_kinds_seldom_do(kind):
    naming = files_naming(kind)
    owned = {name for name in naming if any(bears_name(name, each) for each in SIMULATED)}
    owned |= {name for name in naming if solver_of(name) == "deformable" and kind in DEFORMABLE}
    assert naming - owned <= {*TABLES, STANDALONE}
    assert len(naming) <= 6, naming


@pytest.mark.parametrize(
    "source",
    [
        'has_kind(obj, "ROPE")',
        'if kind in {"SOFT", "ROPE"}: pass',
        "obj.physbake.rope.length",
        'path = "physbake.rope.length"',
        "def f():\n    from ..kinds.rope.settings import loads_of",
        "if TYPE_CHECKING:\n    from ...core.model.rope import Rope",
    ],
)
def test_each_way_of_naming_a_kind_is_noticed(source):
    assert names_kind("addon/bake/plan", ast.parse(source), "ROPE")
    assert not names_kind("addon/bake/plan", ast.parse(source), "HAIR")


def test_an_import_against_the_direction_is_noticed():
    assert goes_up("addon/write/bakes", "addon/kinds/rope/strands")
    assert goes_up("core/solvers/base", "core/world/kinds")
    assert goes_up("core/jit", "addon/blender/tags")
    assert not goes_up("addon/bake/plan", "addon/kinds/__init__")


def test_the_core_runs_without_bpy_or_scipy():
    script = """
import sys
sys.modules.update(bpy=None, mathutils=None, scipy=None)
from physbake.tests.scenes.core import Jelly, along_x, box, floor, line, squash, swing
assert swing(line(2), along_x([0.0, 0.0, 0.1, 0.1]))[1][-1, -1, 0] != 0.1
assert squash([Jelly(box(1.0), tet_count=200)], 6, [floor(-0.6)])[0][0][-1, :, 2].min() > -0.6
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def test_the_wheel_lists_every_package_and_the_versions_agree():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    folders = {".".join(["physbake", *name.split("/")[:-1]]) for name in TREES}
    assert set(project["tool"]["setuptools"]["packages"]) == {"physbake", *folders}
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text())
    assert project["project"]["version"] == manifest["version"] == physbake.__version__
