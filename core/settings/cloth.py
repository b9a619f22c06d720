"""The settings of cloth, and its fabrics."""

import math
from dataclasses import dataclass

from .cage import (
    last_modifier_setting,
    proxy_setting,
    proxy_vertices_setting,
    refine_setting,
    resolution_setting,
    stack_place_setting,
)
from .common import (
    drag_setting,
    friction_setting,
    inertia_setting,
    paint_setting,
    pin_setting,
    rest_group_setting,
    rest_key_setting,
    rest_scale_setting,
    wind_setting,
)
from .declare import Choice, KeyableSettings, Unit, ValuePreset, setting
from .timing import release_setting, velocity_setting

STITCH_WEIGHT = 0.5  # A vertex with less weight in the group of Stitches is not stitched.


def _group(label: str, tip: str, is_new: bool = False) -> str:
    return setting("", label, tip, unit=Unit.VERTEX_GROUP, advanced=True, is_new=is_new)


@dataclass(frozen=True)
class ClothSettings(KeyableSettings):
    fixed = (
        "release_frame",
        "velocity",
        "sewing_time",
        "layer",
        "stack_place",
        "refine",
        "resolution",
        "proxy",
        "proxy_vertices",
    )

    area_density: float = setting(
        0.15,
        "Weight (kg/m²)",
        "Mass of one square metre of the fabric. A shirt has 0.15",
        unit=Unit.AREA_DENSITY,
        low=1e-3,
        high=1e3,
        usual=(0.02, 2.0),
    )
    bending: float = setting(
        7e-5,
        "Bending (N·m)",
        "Resistance to bending. Higher values make fewer, wider folds",
        unit=Unit.RIGIDITY,
        high=1e4,
        usual=(0.0, 0.01),
    )
    max_stretch: float = setting(
        0.05,
        "Max Stretch",
        "How much longer an edge may get, unless pins or colliders force it further",
        unit=Unit.FRACTION,
        low=0.005,
        high=10.0,
        usual=(0.01, 0.5),
    )
    friction: float = friction_setting()
    thickness: float = setting(
        0.003,
        "Thickness",
        "Gap between the cloth and colliders. Two layers of cloth keep up to twice this gap",
        unit=Unit.LENGTH,
        low=1e-6,
        size_ratio=0.0015,
    )
    pin_group: str = setting(
        "",
        "Pins",
        "Vertex group that follows the animation: exactly at weight 1, and on a spring at lower "
        "weights",
        unit=Unit.VERTEX_GROUP,
    )
    pin: float = pin_setting()
    inertia: float = inertia_setting()
    self_collision: bool = setting(
        True, "Self-Collision", "Keep the cloth from passing through itself"
    )
    stretch: float = setting(
        300.0,
        "Stretch (N/m)",
        "Resistance to stretching along the warp: the threads that run up the UV map, or without "
        "one, down the edges of the quads",
        unit=Unit.TENSION,
        low=0.01,
        high=1e8,
        usual=(10.0, 1e4),
        advanced=True,
    )
    weft: float = setting(
        1.0,
        "Weft",
        "Resistance to stretching across the warp, as a multiple of Stretch",
        low=0.01,
        high=100.0,
        usual=(0.1, 2.0),
        advanced=True,
        is_new=True,
    )
    grain: float = setting(
        0.0,
        "Grain",
        "Angle by which the threads are turned. At 45° the cloth is cut on the bias",
        unit=Unit.ANGLE,
        low=-math.pi,
        high=math.pi,
        advanced=True,
        is_new=True,
    )
    shear: float = setting(
        20.0,
        "Shear (N/m)",
        "Resistance to stretching diagonally. Lower values cling more to round shapes",
        unit=Unit.TENSION,
        high=1e8,
        usual=(1.0, 5e3),
        advanced=True,
    )
    compression: float = setting(
        0.01,
        "Compression",
        "Resistance to being shortened, as a fraction of Stretch. Higher values buckle into more "
        "folds",
        unit=Unit.FRACTION,
        high=1.0,
        advanced=True,
    )
    compression_group: str = _group(
        "Bunching",
        "Vertex group that lowers Compression to 0, so that the cloth gathers there without "
        "folding",
    )
    stiffness_group: str = _group(
        "Stiff Parts", "Vertex group that stiffens the cloth, as in a collar or a cuff", is_new=True
    )
    stiffening: float = setting(
        30.0,
        "Stiffening",
        "Factor on Bending, Shear and Compression where Stiff Parts has a weight of 1",
        low=1.0,
        high=1e4,
        usual=(1.0, 100.0),
        advanced=True,
        is_new=True,
    )
    elastic_group: str = _group(
        "Elastic Bands", "Vertex group that draws itself tight, as a waistband does", is_new=True
    )
    elastic: float = setting(
        0.2,
        "Elastic",
        "How much shorter Elastic Bands become at a weight of 1, if nothing holds them open",
        unit=Unit.FRACTION,
        high=0.7,
        advanced=True,
        is_new=True,
    )
    layer: int = setting(
        0,
        "Layer",
        "Order of garments. One with a higher Layer is sewn later, and is drawn outside where two "
        "cross",
        low=-100,
        high=100,
        advanced=True,
        is_new=True,
    )
    damping: float = setting(
        0.3,
        "Damping",
        "How quickly swinging dies down, as a damping ratio: at 1 the slowest swing does not "
        "overshoot. It never slows a fall",
        high=10.0,
        usual=(0.0, 1.0),
        advanced=True,
    )
    drag: float = drag_setting(1.0)
    linear_drag: float = setting(
        0.0,
        "Viscosity (1/s)",
        "The rate at which the cloth loses speed in any direction, however heavy it is, as under "
        "water",
        unit=Unit.RATE,
        high=1e4,
        usual=(0.0, 5.0),
        advanced=True,
        is_new=True,
    )
    lift: float = setting(
        1.0,
        "Lift",
        "How much the air pushes the cloth sideways, which makes it glide and flutter",
        unit=Unit.FRACTION,
        high=1.0,
        advanced=True,
    )
    wind: float = wind_setting()
    pressure: float = setting(
        0.0,
        "Pressure (Pa)",
        "Air pressure that inflates a closed mesh, or pushes an open mesh along its normals",
        unit=Unit.PASCALS,
        low=-1e6,
        high=1e6,
        usual=(-100.0, 500.0),
        advanced=True,
    )
    sealed: bool = setting(
        False,
        "Sealed",
        "Trap the air in a closed mesh. Squeezing then raises its pressure, so it bears loads",
        advanced=True,
        is_new=True,
    )
    sewing_time: float = setting(
        0.5,
        "Sewing Time",
        "Seconds that loose edges take to pull their ends together. At 0 loose edges are ignored",
        unit=Unit.SECONDS,
        high=600.0,
        usual=(0.0, 3.0),
        advanced=True,
    )
    stitch_group: str = setting(
        "",
        "Stitches",
        "Vertex group to stitch to the nearest points of Stitch To. They close over Sewing Time, "
        "or keep their length if that is 0",
        unit=Unit.VERTEX_GROUP,
        advanced=True,
        is_new=True,
    )
    stitch_target: str = setting(
        "",
        "Stitch To",
        "The cloth, rope, body or other mesh that the Stitches hold on to, and pull on",
        unit=Unit.OBJECT,
        advanced=True,
        is_new=True,
    )
    max_distance: float = setting(
        0.0,
        "Max Distance",
        "How far a vertex may move from its animated position. At 0 there is no limit",
        unit=Unit.LENGTH,
        advanced=True,
    )
    distance_group: str = _group("Distance Paint", "Vertex group that scales Max Distance")
    hold: float = setting(
        1.0,
        "Hold",
        "How firmly Max Distance is enforced. At 1 the cloth never goes beyond it",
        unit=Unit.FRACTION,
        high=1.0,
        advanced=True,
    )
    hold_group: str = _group("Hold Paint", "Vertex group that scales Hold")
    rest_scale: float = rest_scale_setting()
    rest_group: str = rest_group_setting()
    rest_key: str = rest_key_setting()
    tear_stretch: float = setting(
        0.0,
        "Tear Stretch",
        "It tears where its threads are longer than at rest by this fraction. 0 for never",
        high=10.0,
        usual=(0.0, 1.0),
        is_new=True,
    )
    tear_group: str = paint_setting(
        "Tear Paint",
        "Vertex group for where it can tear. At half weight it bears twice the stretch",
    )
    seam_strength: float = setting(
        0.5,
        "Seam Strength",
        "Fraction of Tear Stretch at which a seam rips",
        low=0.01,
        high=10.0,
        usual=(0.1, 2.0),
        advanced=True,
        is_new=True,
    )
    crease_radius: float = setting(
        0.0,
        "Crease Radius",
        "A fold that is tighter than this leaves a crease, as in paper or foil. 0 for never",
        unit=Unit.LENGTH,
        usual=(0.0, 0.2),
        advanced=True,
        is_new=True,
    )
    crease_group: str = paint_setting("Crease Paint", "Vertex group for where creases stay")
    release_frame: int = release_setting(advanced=True)
    velocity: tuple[float, float, float] = velocity_setting()
    stack_place: str = stack_place_setting()
    last_modifier: str = last_modifier_setting()
    refine: str = refine_setting()
    resolution: int = resolution_setting(32)
    proxy: str = proxy_setting()
    proxy_vertices: int = proxy_vertices_setting()


def _fabric(*values: float) -> dict[str, float]:
    names = ("area_density", "bending", "stretch", "shear", "compression", "damping", "friction")
    return dict(zip(names, values, strict=True), weft=1.0)


def _measured(*values: float) -> dict[str, float]:
    """From Wang, Ramamoorthi and O'Brien (2011), but for Max Stretch. docs/cloth.md says how."""
    names = ("area_density", "bending", "stretch", "weft", "shear", "max_stretch")
    return dict(zip(names, values, strict=True), compression=0.1, damping=0.3, friction=0.5)


FABRICS = (
    ValuePreset(
        Choice("SILK", 0, "Silk", "Light and slippery, with fine folds"),
        _fabric(0.05, 4e-6, 100.0, 4.0, 0.1, 0.15, 0.25),
    ),
    ValuePreset(
        Choice("COTTON", 1, "Cotton", "A shirt or a sheet"),
        _fabric(0.15, 7e-5, 300.0, 20.0, 0.01, 0.3, 0.5),
    ),
    ValuePreset(
        Choice("DENIM", 2, "Denim", "Heavy, with a few firm folds"),
        _fabric(0.45, 6e-4, 1200.0, 200.0, 0.05, 0.4, 0.6),
    ),
    ValuePreset(
        Choice("LEATHER", 3, "Leather", "Stiff in every direction, and settles quickly"),
        _fabric(0.9, 3e-3, 3000.0, 1500.0, 0.3, 0.5, 0.7),
    ),
    ValuePreset(
        Choice("JERSEY", 4, "Jersey", "A T-shirt's knit, as measured"),
        _measured(0.187, 5.2e-6, 280.0, 0.30, 37.0, 0.25),
    ),
    ValuePreset(
        Choice("SWEATER", 5, "Sweater", "A thick, soft knit, as measured"),
        _measured(0.224, 1.2e-5, 180.0, 0.35, 18.0, 0.25),
    ),
    ValuePreset(
        Choice("SWIMWEAR", 6, "Swimwear", "Nylon and spandex, as measured"),
        _measured(0.204, 1.4e-5, 110.0, 0.44, 61.0, 0.5),
    ),
    ValuePreset(
        Choice("POLYESTER", 7, "Polyester", "A light, plain weave, as measured"),
        _measured(0.128, 1.0e-5, 2130.0, 0.98, 19.0, 0.05),
    ),
    ValuePreset(
        Choice("TWILL", 8, "Twill", "Cotton and polyester for trousers, as measured"),
        _measured(0.22, 3.0e-5, 2130.0, 0.98, 105.0, 0.05),
    ),
    ValuePreset(
        Choice("JEANS", 9, "Jeans", "Denim of 11 ounces with a little spandex, as measured"),
        _measured(0.324, 2.0e-5, 1050.0, 0.21, 53.0, 0.08),
    ),
)
