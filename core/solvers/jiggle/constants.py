"""The jiggle solver's tuning constants and tolerances."""

# --- The time step. The number of substeps is multiplied by the quality's effort.

MAX_PHASE_PER_SUBSTEP = 0.1  # In radians of the fastest spring. BDF2 keeps its frequency to 0.4%.
# In seconds. It resolves the animation and gravity where the springs are slow.
MAX_DT = 1.0 / 120.0
MAX_COLLISION_SUBSTEPS = 200.0  # In a frame. It bounds the cost of a very fast collider.
# The animation's first velocity is a finite difference over this fraction of a frame.
VELOCITY_PROBE = 1e-4

# --- Newton's method.

MAX_ITERATIONS = 12  # It bounds the cost. What is left unsolved is carried into the next substep.
MAX_UPDATE = 0.5  # In radians, for one iteration. The linear model of a larger rotation is poor.
# In radians: the update of a converged iteration. The error that is left is about its square.
FREE_TOLERANCE = 1e-3
CONTACT_TOLERANCE = 1e-6  # The same while a contact or a limit acts, which is far stiffer.

# --- Limits and contacts.

# Both are penalty springs, this many times as stiff as the inertia that they stop. So about a
# thousandth of a substep's motion gets past them.
PENALTY_RATIO = 1000.0
MIN_RADIUS = 0.005  # In bone lengths. A bare line could not tell which side of a surface it is on.
MERGE_FRACTION = 0.25  # Of a bone. Contacts that are further apart are never merged.
MAX_CONTACTS = 8  # For each bone, over all colliders. Those with the least gap are kept.
# This fraction of a chain's first bone takes no contacts. Near its fixed head it has no lever to
# get out of a collider's way.
ROOT_FRACTION_WITHOUT_CONTACT = 0.2
DEPENETRATION_SPEED = 2.0  # In bone lengths a second. An overlap that was undone at once would pop.
# In bone lengths: the slip in one substep below which friction acts as a spring, and so sticks.
STICKING_SLIP = 1e-7
# In bone lengths: the depth whose normal force is the most that friction counts. Unbounded friction
# would jam a bone that is pushed in steeply.
MAX_FRICTION_DEPTH = 1e-5
GATHERED_STRAIN = -0.6  # A bone gathers no further, and folds instead.
TAUT_STRETCH = 3e-4  # The Stretch of a bone that only gathers. It lengthens by a few percent.
BUCKLING_ANGLE = 0.02  # In radians. It is only Newton's first guess, so it just has to be small.

# --- Links, and contacts with other chains and the own body.

# A link's greatest length over its modelled one. A tighter skirt would ride up at every stride.
LINK_SLACK, HEM_SLACK = 1.1, 1.06
# The hem's links shorten to allow for the mesh's bulge, down to this fraction. If those above did
# too, they would draw a crumpled skirt tight round the waist, and it would stay there.
MIN_HEM_CHORD = 0.7
RUNGS_PER_BONE = 3  # At the default radius of 0.15 bone lengths, they just about touch.
# In lengths of the rung. It is a margin for meshes whose weights do not blend evenly from one
# chain to the next.
MIN_RUNG_RADIUS = 0.08
# A bone that is folded between its neighbours has no clear roll. This weight keeps it near 0.
ROLL_RESISTANCE = 1.0
# Shapes that are modelled closer than this fraction of their radii never meet.
MAX_BURIED_RATIO = 0.5
# Nor does a bone meet a shape that it overlaps and points out of, with a greater cosine than this
# to the normal. Every swing would take it deeper, so it would be locked.
MIN_ROOTED_COSINE = 0.7
CONTACT_MARGIN = 1.5  # Contacts are sought out to this many times their distance.
MAX_TRAVEL_PER_SUBSTEP = 0.4  # Of two segments past each other, in sums of their radii.
MAX_PAIR_SUBSTEPS = 32.0  # In a frame. It bounds the cost of thin bones.
MAX_LINKED_DT = 1.0 / 360.0  # In seconds. A link's direction is fixed during a substep.
RECOVERY_TIME = 0.01  # In seconds: the time constant with which a violation is undone.
MAX_SWEEPS = 12  # Of Gauss-Seidel, in each Newton iteration.
CONSTRAINT_TOLERANCE = 1e-3  # In bone lengths.
# The greatest impulses of a substep, in masses of the chain times lengths of the bone. Where not
# all can hold, as in a skirt that is too tight for a stride, the links give way first.
MAX_CONTACT_IMPULSE, MAX_LINK_IMPULSE = 1.0, 0.5
CONSTRAINTS_PER_SEGMENT = 8  # The room for them, on average.

# --- The lead-in, in which linked chains are taken from the rest pose to the first frame.

LEAD_IN_DT = 1.0 / 24.0  # In seconds, for each step.
# The steps in which the body moves, and those in which it then waits for a tight hem to slide free.
LEAD_IN_STEPS, LEAD_IN_WAIT = 10, 4
LEAD_IN_DRAG = 10.0  # In 1/s. The chains arrive nearly at rest.

# --- Liquids.

BONE_DENSITY = 1000.0  # In kg/m³. Flesh and wet hair are about as dense as water.
LIQUID_SAMPLES = 4  # The points along a bone at which it feels a liquid.
