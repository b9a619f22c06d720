"""The tuning constants of the Flesh layer. The "size" is the character's diagonal."""

import math

from ....model.tissue import Tissue

# The volume

MIN_TETRAHEDRA = 300  # For a small mesh of a character, whose share of the set count would be less.
# In sizes. Parts that cross at rest are parted by this, or they would be filled as one.
REST_GAP = 1e-3
# The values at the skin hold their nodes this many times as firmly as an edge does.
SKIN_PENALTY = 30.0
EXTENSION_CYCLES = 5  # Multigrid cycles for carrying values from the skin into the volume.
# In elements. The offsets are smoothed over this distance, so that the elements' edges do not show.
SMOOTHING = 0.3
SMOOTHING_CYCLES = 3
# The most that is added to a vertex's offset to restore volume, as a fraction of it.
MAX_INFLATION = 0.3

# The skin is inflated and pressed so often at most, until it lacks no more than this part of its
# volume.
PRESSING_ROUNDS, VOLUME_TOLERANCE = 2, 0.012

# The material

DENSITY = 1000.0  # In kg/m³.
POISSON_RATIO = 0.48
# In sizes. At a Tautness of 1, the skin resists stretching as a layer of flesh of this depth does.
SKIN_THICKNESS = 0.006
# In sizes. Flesh this thick is fat, and has the set Firmness. Thinner flesh is mostly muscle, and
# is firmer in proportion. Thicker flesh has fascia in it, and is firmer so that it swings no more
# slowly.
FAT_THICKNESS = 0.04
MAX_STIFFENING = 5.0  # By either rule.
FAT_SOFTENING, FIRM_STIFFENING = 0.4, 10.0  # The factors on the modulus where each paint is 1.

# The bones

# The radius of what a bone holds, as a fraction of the distance to the skin. In the trunk it is a
# fraction of that to the nearest quarter of the skin, so that a belly is deep and a back is not.
CORE_RATIOS = {Tissue.PLAIN: 0.35, Tissue.LEAN: 0.6, Tissue.TRUNK: 0.75, Tissue.HARD: 1.0}
TRUNK_QUANTILE = 0.25
FAT_CORE_RATIO = 0.5  # The factor on that radius where Fat is 1.
MIN_CORE = 0.5  # In elements. A thinner core could slip between the nodes.
CORE_FADE = 0.2  # In elements, to either side of its surface.
# The core's surface passes between the nodes, so those within an element of it are held this much.
RIM_HOLD = 0.35
# In a limb the core is as thin as it can be where no bone has the first of these weights, which is
# at a joint, and has its full radius from the second on.
JOINT_WEIGHTS = (0.6, 0.9)
# In radians for each element that a shear wave crosses. A spring of this frequency is several times
# as stiff as the flesh round it, and yet yields where two bones leave no room.
HOLD_PHASE = 9.0
# The same for the whole thickness of the flesh, in which its own lowest mode has pi / 2. This weak
# spring holds every node, or flesh could spin freely round a core that is one line of nodes.
LIGAMENT_PHASE = 0.5
FIRM_AS_BONE = (0.8, 1.0)  # Between these weights of the Firm paint, flesh turns into bone.

# Time steps

MIN_STEP_RATE = 96.0  # In steps a second, times the scene's Quality factor.
TOLERANCE = 1e-2  # In elements.
# In tolerances. A step that ends further from its solution is not extrapolated,
FAILURE = 10.0
FAILURE_DAMPING = 0.7  # and keeps this much of its velocity, so that its error cannot build up.
# Of L-BFGS in a step, and then to come within FAILURE. They bound the time that a frame takes.
MAX_SEARCHES, RESCUE_SEARCHES = 12, 30
MAX_OFFSET = 0.12  # In sizes: the furthest that a node strays from where the bones alone take it.
# The first pose is reached from the rest pose in steps that turn no joint by more than this angle,
POSING_STEP = math.radians(8.0)
SETTLING_STEPS = 10  # and then held for so many.
SETTLING_PERIODS = 1.0  # Each lasts for this many periods of the lowest mode.

# Muscles

MUSCLE_STIFFNESS = 2.0  # A relaxed muscle's modulus, in those of the flesh.
# A muscle is fully tense when its length has changed by this fraction,
FULL_FLEXION = 0.2
TENSE_STIFFNESS = 5.0  # and is then this many times as stiff.
MUSCLE_FADE = (1.3, 0.8)  # In its radii, from no muscle to all muscle.
MUSCLE_SLICES = 8  # Along it, each with a centre and a radius of its own.
STRETCH_RANGE = (0.45, 1.5)  # Of its fibres.

# Contact

MAX_PENETRATION = 0.3  # In elements. A step pushes no harder than for this, and then lets go.
THICKNESS = 0.04  # In elements. Contact is compliant, so it must begin before the skin touches.
# The pressure for a penetration of one element, in moduli of the flesh.
CONTACT_STIFFNESS = 25.0
