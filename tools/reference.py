"""Write docs/settings.md from the declarations of the settings."""

import math
from collections.abc import Sequence
from pathlib import Path

from ..core.settings.cloth import FABRICS
from ..core.settings.declare import Settings, Spec, Unit, specs
from ..core.settings.fluid import HEAPS, LIQUIDS, PLUMES
from ..core.settings.hair import STYLES
from ..core.settings.jiggle import PRESETS, BoneSettings
from ..core.settings.ocean import SEAS
from ..core.settings.output import ClipSettings, OutputSettings
from ..core.settings.overlays import OverlaySettings
from ..core.settings.ragdoll import BODIES, CapsuleSettings, HitSettings, PartSettings
from ..core.settings.rigid import SUBSTANCES
from ..core.settings.rope import MAKES
from ..core.settings.skin import LAYER_TYPES, LayerSettings
from ..core.settings.skin_presets import JIGGLE_LAYER_PRESETS, STACK_PRESETS
from ..core.settings.soft import MATERIALS
from ..core.settings.timing import SceneSettings
from ..core.world.kinds import KINDS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "settings.md"

_INTRODUCTION = """# Settings

This page lists every setting, with its name in Python and its label in the panels. A length is in
Blender units, measured in the world, whatever the object's scale. Every other value is in SI units.
`make docs` writes this page from the code.
"""


def page() -> str:
    groups: dict[str, type[Settings]] = {"`scene.physbake`": SceneSettings}
    groups["`scene.physbake.overlays`"] = OverlaySettings
    groups["`object.physbake`"] = OutputSettings
    groups["`object.physbake.clips[i]`"] = ClipSettings
    for name, kind in KINDS.items():
        groups[f"`object.physbake.{name.lower()}`"] = kind.settings
    groups["`pose_bone.physbake.jiggle`"] = BoneSettings
    groups["`pose_bone.physbake.ragdoll`"] = PartSettings
    groups["`pose_bone.physbake.ragdoll.capsules[i]`"] = CapsuleSettings
    groups["`pose_bone.physbake.ragdoll.hits[i]`"] = HitSettings
    groups["`object.physbake.skin.layers[i]`"] = LayerSettings
    for name, layer in LAYER_TYPES.items():
        groups[f"A layer of type `{name}`"] = layer.settings
    sections = [_section(title, group) for title, group in groups.items() if specs(group)]
    return "\n".join([_INTRODUCTION, *sections, _presets(), _meetings()])


def _section(title: str, group: type[Settings]) -> str:
    base = group.__bases__[0]
    rows = [
        (f"`{name}`", spec.label, *_facts(spec), _meaning(spec, group))
        for name, spec in specs(group).items()
        if name not in specs(base)
    ]
    return _table(title, ("Name", "Label", "Default", "Range", "Unit", "Meaning"), rows)


def _facts(spec: Spec) -> tuple[str, ...]:
    return _text(spec.default), _range(spec), spec.unit.value


def _presets() -> str:
    rows = []
    for choice, settings in PRESETS:
        defaults = specs(BoneSettings).items()
        changed = {n: v for n, spec in defaults if (v := getattr(settings, n)) != spec.default}
        rows.append(("Bones", f"`{choice.name}`", _values(changed), choice.tip))
    for choice, values in JIGGLE_LAYER_PRESETS:
        rows.append(("Skin layer", f"`{choice.name}`", _values(values), choice.tip))
    for choice, layers in STACK_PRESETS:
        stack = "; ".join(f"`{name}` {_values(each)}".strip() for name, each in layers.items())
        rows.append(("Skin stack", f"`{choice.name}`", stack, choice.tip))
    kinds = {
        "Soft body": MATERIALS,
        "Cloth": FABRICS,
        "Hair": STYLES,
        "Rigid body": SUBSTANCES,
        "Ragdoll": BODIES,
        "Liquid": LIQUIDS,
        "Grains": HEAPS,
        "Smoke": PLUMES,
        "Ocean": SEAS,
    }
    for kind, presets in kinds.items():
        rows += [
            (kind, f"`{choice.name}`", _values(values), choice.tip) for choice, values in presets
        ]
    for choice, values in MAKES:
        rows.append(
            ("Rope", f"`{choice.name}`", _values(values), f"{choice.tip}. Lengths are in metres")
        )
    return _table("Presets", ("For", "Name", "Sets", "Looks"), rows)


def _meetings() -> str:
    rows = [
        (kind.choice.label, ", ".join(KINDS[each].choice.label for each in kind.meets) or "Nothing")
        for kind in KINDS.values()
        if kind.solver
    ]
    return _table("What meets what", ("Kind", "What can change its motion"), rows)


def _values(values: dict[str, float]) -> str:
    return ", ".join(
        f"{name} {_text(value)}" for name, value in values.items() if name != "enabled"
    )


def _meaning(spec: Spec, group: type[Settings]) -> str:
    size = "of the bone's length" if group is BoneSettings else "for each metre of the diagonal"
    if spec.unit is Unit.LENGTH and group is not BoneSettings:
        size = "of the diagonal"
    adder = "add"
    if issubclass(group, LayerSettings):
        adder, size = "add_layer", "of the character's diagonal"
    sized = f" `{adder}` sets it to {spec.size_ratio:g} {size}." if spec.size_ratio else ""
    return f"{spec.tip}.{sized}{' Keyable.' * spec.keyable}"


def _range(spec: Spec) -> str:
    if isinstance(spec.default, bool | str):
        return ", ".join(f"`{choice.name}`" for choice in spec.choices)
    number = int if isinstance(spec.default, int) else float
    low, high = (_text(number(limit)) for limit in (spec.low, min(spec.high, 1e30)))
    return f"{low} or more" if math.isinf(spec.high) else f"{low} to {high}"


def _text(value: object) -> str:
    return f"{round(value, 3) or value:g}" if isinstance(value, float) else str(value)


def _table(title: str, header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    lines = (header, ("---",) * len(header), *rows)
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
