"""The ragdoll solver's tuning constants and tolerances.

Most are relative, so that a mouse and a giant are solved alike. Lengths are in units of the
ragdoll's size L, and times in units of its time scale T = sqrt(L / g). For an adult, L is about
1.8 m and T about 0.43 s.
"""

from ...settings.timing import EARTH_GRAVITY

# The g of T, in m/s². Friction and damping belong to the body, so they are the same on the Moon.
GRAVITY = -EARTH_GRAVITY[2]

# --- The time step. Each limit but the least is divided by the quality's effort.

MAX_DT = 0.02  # In T. A body that falls from rest takes about 70 steps to drop by L.
MIN_DT = 1e-4  # In T. It bounds the cost of a frame.
MAX_TRAVEL_PER_STEP = 0.05  # In L. A contact's plane describes the surface only nearby.
MAX_ANGLE_PER_STEP = 0.35  # In radians. Limits are linearised once a step.
MAX_ARC_ERROR = 0.003  # In L: how far a link's arc may leave the line that its contacts assume.
# A solved step is cut short if it exceeds what the new velocities allow by more than this factor.
MAX_DT_EXCESS = 1.3
# The animation's first velocity is a finite difference over this fraction of a frame.
VELOCITY_PROBE = 1e-4
MAX_SPEED = 500.0  # In L / T, about 2 km/s for an adult. Beyond it the bake fails as unstable.

# --- The constraint solver.

# The fraction of its impulse that a constraint loses in each iteration. Without it, constraints
# that contradict each other would push ever harder.
REGULARISATION = 1e-4
BAUMGARTE = 0.5  # The fraction of a position error that one step corrects. 1 could overshoot.
MAX_ITERATIONS = 400  # A backstop: the growing tolerance normally ends the solve much sooner.
VELOCITY_TOLERANCE = 2e-4  # In L / T: the largest correction of a converged iteration.
# In iterations: the tolerance has doubled after this many, and goes on growing with their square.
# It trades accuracy under heavy loads for time.
TOLERANCE_DOUBLING = 6.0
# A contact between links depenetrates more slowly if its inverse effective mass is under this
# fraction of the lighter link's. Right beside a joint it has no lever, and would spin the link.
MIN_INVERSE_MASS_RATIO = 0.02

# --- Contacts.

SPECULATIVE_MARGIN = 0.003  # In L, beyond the travel of a step. It covers MAX_ARC_ERROR.
MERGE_FRACTION = 0.1  # Of a capsule's axis. Contacts that are further apart are never merged.
LINEAR_SLOP = 2e-4  # In L: an overlap that is left alone, so that resting contacts persist.
# In L / T. It parts things gently that the animation had put into each other.
DEPENETRATION_SPEED = 0.1
# The lever of rolling resistance, in radii for each unit of friction. Flesh does not roll freely.
ROLLING_RESISTANCE = 0.3
# With more support than this, only moving colliders are felt, so that animated feet can sink in.
MAX_SUPPORT_FOR_STATIC_CONTACT = 0.98
# A closed collider that holds more than this fraction of the mass at the release is an enclosure.
ENCLOSED_MASS_FRACTION = 0.9

# --- Warm starting.

MAX_CACHED_CONTACTS = 8  # For each capsule. Any further ones start from zero.
MATCH_FRACTION = 0.4  # Of a capsule's axis: how far a contact may slide and keep its cached force.
MAX_CACHED_FORCE = 30.0  # In body weights. More is an impact, which the next step will not repeat.
# The same on a proxy. An excess is slow to undo through a light one, and would throw the ragdoll.
MAX_CACHED_PROXY_FORCE = 3.0
MAX_CACHED_LOAD = 2.0  # Both limits are raised by this multiple of the rigid shapes' steady loads.

# --- Joint limits and pins.

# In T: the time constant with which a widened limit closes again. A quicker one would jerk.
LIMIT_CLOSING_TIME = 0.5
# In T. A joint that is released beyond a limit, and moving further, gets room for this long.
LIMIT_BRAKING_TIME = 0.05
LIMIT_MARGIN = 0.1  # In radians, beyond the motion of a step. Further limits are not solved.
LIMIT_LEVER = 0.15  # In L. It turns a limit's angular correction into a speed, for the tolerance.
# In radians. Toward a swing of pi, twist and side cannot be told apart, so all limits are opened.
SINGULAR_SWING = 2.3
HINGE_PLAY = 0.02  # In radians, of twist and of side. A hinge is a ball joint with narrow limits.
MAX_PIN_SPEED = 0.6  # In L / T: how fast a pin draws a distant link in. It would otherwise snap.
PIN_GRASP_DISTANCE = 0.05  # In L. A pin this near to a link's capsules holds it where it is.

# --- Muscles and joint friction.

MIN_SUPPORT = 0.35  # Muscles that are weaker than this do not draw the hips to the animation.
FULL_SUPPORT = 0.65  # From this strength on, the support bears all of the body's weight.
# A muscle's greatest acceleration is  a strength² + b strength⁸,  and these are (a, b). A person's
# muscles are like a, and it takes b to follow a cartoon.
MUSCLE_ANGULAR_ACCELERATION = (180.0, 6000.0)  # In rad/s².
MUSCLE_LINEAR_ACCELERATION = (6.0, 200.0)  # In L/s², of the hips.
MUSCLE_GAIN = 25.0  # In 1/s: the speed that a full muscle aims for, for each unit of error.
# In rad/s or L/s: the velocity error at which a full muscle saturates. Below it, it is a damper.
MUSCLE_SATURATION = 1.0
CREEP_SPEED = 2e-4  # In radians per T. Below it joint friction is viscous, so it cannot chatter.
# In 1/s: how often a rider closes the fraction of the way to its animation that its strength gives.
RIDER_RATE = 24.0

# --- Settling and sleep. Flesh flattens where it lies and capsules do not, so without settling a
# body would rock for ever.

REST_SPEED = 0.4  # In L / T. A touching ragdoll that is slower than this counts as resting.
SETTLING_TIME = 1.8  # In T. After resting this long, settling grows by 1 in each further such time.
MAX_SETTLING = 3.0  # It bounds the added friction, and the time that it takes to wear off.
SETTLING_FRICTION = 4.0  # Each unit of settling adds this multiple of the joint friction.
SETTLING_RADIUS = 0.4  # In L. Each unit of settling adds this to the radius that resists rolling.
SLEEP_DISTANCE = 5e-4  # In L: under a millimetre for an adult, so that the stop is not seen.
TIME_TO_SLEEP = 0.8  # In T, within SLEEP_DISTANCE. A shorter time could stop a slow topple.
WAKE_SPEED = 0.02  # In L / T. A slower contact wakes nobody, so that a heap can fall asleep.

# --- Building the links.

MIN_MASS_FRACTION = 0.006  # Of the whole mass. Lighter links whip about, and need shorter steps.
MIN_GYRATION_RADIUS = 0.025  # In L. It is added to each link's own, for the same reason.
MIN_EXTENT = 0.05  # In L: the least lever of a link, so that a tiny one has friction and damping.
RIDER_TOLERANCE = 0.012  # In L. A rider's capsule is dropped if it sticks out of its link by less.
# A link that the animation has scaled below this fraction of its rest volume has collapsed into
# the body, and takes no self-collision.
MIN_VOLUME_RATIO = 0.1

# --- Blending back to the animation.

LYING_COSINE = 0.6  # Of the hips' tilt from their rest pose. A pose that tilts more is lying down.
GROUND_WINDOW = 1.0  # In seconds. A runner is often in the air, so its ground is its recent lowest.

# --- Memory and threads.

BLOCKS_PER_CAPSULE = 12  # Contacts beyond this mean are dropped. Unused pages cost no memory.
WORK_PER_LINK = 200  # The cost of a link in a frame, in the light elements of threads.py.
ISLAND_MARGIN = 0.3  # In L, beyond the predicted motion. It allows for pushes during the frame.

# --- The rigid shapes that ragdolls meet. See proxies.py.

# In seconds: the world's step while any is near. It is shortened, down to the first, until a shape
# that a ragdoll keeps pushing is shifted by under PROXY_TOLERANCE of its half thickness in each.
PROXY_STEP_RANGE = (1.0 / 1000.0, 1.0 / 120.0)
PROXY_TOLERANCE = 0.1
# Of a shape's half thickness: the most that a step shifts it. Its own system has not checked the
# way, so more could take its centre through a wall.
MAX_SHIFT = 0.8
PAIR_MARGIN = 2.0  # In steps of relative travel. A blow can send a link off at twice the speed.
PAIR_SLACK = 0.02  # In L, beyond that. It allows for what gravity, muscles and pins add in a step.
LOAD_GAIN = 0.5  # The most of its error that a load makes up in a step. Near 1 it would overshoot.
MAX_LOAD_RATIO = 2.0  # A load is cut to this multiple of the force, so that it ends with that.
MIN_LOAD = 1e-6  # Of a shape's weight. A smaller force is a rounding error, and leaves no load.
# Shapes take part up to this many pivots away from those that are touched, and up to this number.
# Any further ones count as loose, which bounds the cost in a pile.
MAX_PIVOT_HOPS, MAX_BEARING_PROXIES = 4, 32
PIVOT_MATCH_DISTANCE = 0.2  # Of a shape's reach: how far a pivot may move and keep its force.
BLOCKS_PER_PROXY = 2  # For its contacts with capsules, beside the capsules' own.

# --- The shapes that other systems meet.

SHAPE_THICKNESS = 1e-3  # In sizes. Other systems keep this far from a capsule.
# In sizes: how far a cloth or a soft body may push a link in each step. It is less than a foot's
# thickness, since the contacts' planes describe the link only nearby.
MAX_GIVE = 0.01
# In units of gravity. A push that accelerates no link by more, as a sheet's weight, wakes nothing.
WAKE_ACCELERATION = 0.2
SWEEP_REACH = 1.5  # In its reaches. A joint can fling a link that is still as a frame begins.
