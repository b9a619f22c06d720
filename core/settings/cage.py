"""The settings that choose the cage of a cloth or a soft body: the mesh that is simulated."""

from .declare import Choice, setting

NAMES = ("stack_place", "last_modifier", "refine", "resolution")
PROXY_NAMES = ("proxy", "proxy_vertices")  # Only cloth has these.

_PLACES = (
    Choice(
        "AUTO",
        0,
        "Automatic",
        "After the modifiers that build or animate the mesh, and after the Subdivision Surface of "
        "a coarse one",
    ),
    Choice("FIRST", 1, "Before Modifiers", "Before all modifiers, except those that animate it"),
    Choice("AFTER", 2, "After a Modifier", "After the modifier that you choose"),
    Choice("LAST", 3, "After Modifiers", "After all modifiers"),
)
_REFINEMENTS = (
    Choice("AUTO", 0, "If Coarse", "Divide text, curves, and a mesh under 4 faces across"),
    Choice("ALWAYS", 1, "Always", "Divide every face that is too large for the Resolution"),
    Choice("NEVER", 2, "Never", "Simulate the faces as they are"),
)
_PROXY_USES = (
    Choice(
        "AUTO",
        0,
        "Automatic",
        "Use a proxy for a mesh that is thick, is very dense, or has loose details such as buttons",
    ),
    Choice("ALWAYS", 1, "Always", "Also use a proxy for a plain sheet that has more vertices"),
    Choice("NEVER", 2, "Never", "Simulate every face, and let loose parts fall"),
)


def stack_place_setting() -> str:
    tip = "Where in the modifier stack the simulation stands. Later modifiers act on the bake"
    return setting("AUTO", "Simulate", tip, choices=_PLACES, advanced=True, is_new=True)


def last_modifier_setting() -> str:
    tip = "The last modifier whose result is simulated, for After a Modifier"
    return setting("", "Modifier", tip, advanced=True, is_new=True)


def refine_setting() -> str:
    tip = (
        "When to simulate and show a finer copy of the mesh. Your own mesh does not change. Adding "
        "the simulation sets this to If Coarse"
    )
    return setting("NEVER", "Refine", tip, choices=_REFINEMENTS, advanced=True, is_new=True)


def resolution_setting(default: int) -> int:
    tip = "Roughly how many faces across a refined mesh is. More show finer detail, and bake slower"
    return setting(default, "Resolution", tip, low=2, high=256, advanced=True, is_new=True)


def proxy_setting() -> str:
    tip = "When to simulate a light, single sheet in place of the mesh, which then follows it"
    return setting("AUTO", "Proxy", tip, choices=_PROXY_USES, advanced=True, is_new=True)


def proxy_vertices_setting() -> int:
    tip = "Roughly the most vertices that a proxy has. More show finer folds, and bake slower"
    limits = {"low": 50, "high": 1_000_000, "usual": (500, 20_000)}
    return setting(3000, "Proxy Vertices", tip, **limits, advanced=True, is_new=True)
