"""The rigid solver's tuning constants and tolerances.

Most lengths are relative, so that a pebble and a boulder are solved alike. A body's min_extent and
max_extent are the distances from its centre to the nearest and the furthest point of its surface.
The effort is the factor by which Quality multiplies step rates (core/settings/timing.py).
The tolerances of the narrow phase's geometry are in core/collision/convex.
"""

import math

from ...settings.timing import EARTH_GRAVITY

GRAVITY = -EARTH_GRAVITY[2]  # In m/s². It scales tolerances, which do not follow the scene's own.

# --- The step, in which contacts are found once. The quality's effort multiplies its rate.

MIN_STEP_RATE = 120.0  # In 1/s. It trades the cost of collision detection against stale contacts.
# In radians. The rate is raised to keep to this, since contacts take a rotation as a straight line.
TARGET_ROTATION_PER_STEP = 0.2
MAX_STEP_MULTIPLIER = 8.0  # The most by which fast bodies raise the rate. It bounds a frame's cost.
# An island's awake bodies times that multiplier. It keeps one fast body from slowing a large pile.
BODY_STEP_BUDGET = 2500.0
# In radians: how far a touching body's inertia may turn. Its contacts keep the inertia of the
# step's start, and would drive it ever faster. A wheel's inertia does not turn as it rolls.
MAX_ROTATION_PER_STEP = 0.7
MAX_SPIN_MULTIPLIER = 64.0  # The most by which the rate is raised to keep to that.
SYMMETRY_TOLERANCE = 0.1  # Two moments that differ by a smaller fraction count in proportion.
QUERY_DT = 1e-9  # In seconds: a step too short for any motion, to find contacts in the first pose.

# --- Substeps. Each island has its own rate, in 1/s, which the quality's effort multiplies.

MIN_SUBSTEP_RATE = 480.0  # Four to a step.
MIN_JOINT_SUBSTEP_RATE = 1900.0  # Sixteen to a step, for an island with joints.
MAX_SUBSTEP_RATE = 30_000.0  # It rounds to 256 a step, and bounds the cost of a huge mass ratio.
# Contact substeps in a simulated second. The more contacts are awake, the lower their highest rate.
SUBSTEP_BUDGET = 6e6
GUARANTEED_SUBSTEP_RATE = 1900.0  # The budget never caps the rate below this.
SUBSTEP_LEVELS = 12  # An island takes 1, 2, 4, ... or 2,048 substeps in a step.
LEVEL_SLACK = 0.01  # In doublings. A need that barely exceeds a power of two is not rounded up.
# In 1/s: the decay of a rate that is no longer needed. A sudden drop would soften the constraints.
SUBSTEP_RATE_DECAY = 4.0
MAX_SAG = 1e-4  # In metres: how far a constraint may yield to its load. It sets the rate.
MAX_SAG_RATIO = 0.005  # Of min_extent: the same for contacts of a small body, where it is less.
MAX_IMPACT_TRAVEL = 0.02  # Of the thinner shape's min_extent: an impact's closing in one substep.

# --- Soft constraints. See softness.py.

OMEGA_H = 0.5 * math.pi  # In radians a substep: the springs ring at a quarter of the substep rate.
DAMPING_RATIO = 10.0  # Far above critical, so that an overlap is undone without a bounce.
# In sqrt(g min_extent): the greatest speed at which an overlap is undone, so that nothing flies.
DEPENETRATION_SPEED = 0.3
GLUED_DEPENETRATION_SPEED = 0.01  # The same for a glued body, whose glue a harder push would crack.

# --- The broad phase. Wider fat AABBs need fewer queries, but give more pairs.

FAT_AABB_STEPS = 4.0  # A fat AABB covers this many steps of its body's travel.
FAT_AABB_MARGIN = 0.08  # Of a piece's max_extent, on every side.
# The BVH is sorted again once this many fat AABBs have been replaced for each piece, and this many
# more in all. In between it is only refitted, which is cheaper but makes it ever looser.
REBUILD_MOVES_PER_PIECE, REBUILD_MOVES = 3.0, 1000

# --- Contacts.

SPECULATIVE_MARGIN = 0.03  # Of min_extent, beyond a step's motion. It allows for pushes in a step.
# In m/s plus rad/s. A kinematic body that is slower shows only rounding errors, and wakes nothing.
MIN_KINEMATIC_SPEED = 1e-8
# Of the thinner shape's min_extent. A pair that has moved by less keeps its manifolds unchanged.
MANIFOLD_REUSE_DISTANCE = 0.004
WARM_START_COSINE = 0.8  # Forces are passed on only between normals within 37 degrees.
CONTACT_ITERATIONS = 2  # Over the points of a manifold, in each pass.
IMPACT_ITERATIONS = 12  # The same in an impact. A box that lands flat needs them to stay flat.
RESTITUTION_THRESHOLD = 0.2  # In m/s. A slower contact does not bounce, so that bouncing ends.
# A point bounces only if its impact needs more than this multiple of the impulse that it already
# carries. Otherwise it is being pressed, and must hold.
IMPACT_IMPULSE_RATIO = 2.0
# A point's cooldown is set to 1 when it bounces, and halves in each pass. It cannot bounce again
# while that is above this, which is for three passes.
BOUNCE_COOLDOWN = 0.1
# The fraction of the rolling resistance that also opposes twist. A ball touches at one point, so
# friction has no lever, and it would spin on the spot for ever.
TWIST_RESISTANCE = 0.3

# --- The CCD fallback. Both are distances of a piece's centre from a triangle, in its min_extent.

CCD_ON_SURFACE = 2e-4  # A centre that starts this near is on neither side, and may go either way.
CCD_MIN_DISTANCE = 0.05  # One that starts this near is held in place, so that it gets no nearer.

# --- Joints and glue.

BREAK_AVERAGING_TIME = 0.004  # In seconds. It keeps one substep's spike from breaking a joint.
GLUE_COMPRESSION_RATIO = 10.0  # Glue bears this many times as much pressure as tension.
GLUE_MAX_GAP = 0.02  # Of the thinner body's min_extent. Faces that are further apart do not stick.
GLUE_MIN_WIDTH = 0.1  # Of the same. A contact with less than its square in area is an edge.
MAX_GLUE_COMPLIANCE = 100.0  # How many times as soft as a joint the glue of a small face may be.
# A hinge counts as the bearing of a constant-velocity joint's shaft if the cosine between their
# axes exceeds this, which allows 84 degrees.
MIN_SHAFT_COSINE = 0.1

# --- Sleep.

SLEEP_DISTANCE = 2e-3  # Of max_extent. A body whose surface strays by less counts as at rest.
MAX_SLEEP_DISTANCE = 2e-3  # In metres. It caps that for large bodies, whose stop would be seen.
TIME_TO_SLEEP = 0.5  # In seconds at rest, for all of an island. Less could stop a slow topple.
# After this many seconds at rest, a touching body is damped. A stack would otherwise sway for ever.
SETTLING_DELAY = 0.08
SETTLING_DAMPING = 12.0  # In 1/s. By the time that the body sleeps, under 1% of its speed is left.
MAX_SETTLING_SPEED = 20.0  # In sleep distances a second. A faster body has just been struck.
# In m/s². A smaller change of the wind, or a smaller push from another solver, wakes nothing.
WAKE_ACCELERATION = 1e-3

# --- Shapes and mass.

ROUND_VOLUME_RATIO = 0.93  # A hull that fills this much of a sphere or a capsule is taken for one.
QUICK_FIT_SLACK = 0.95  # The factor on that ratio in the quick test, whose capsule is looser.
MIN_ROUND_VERTICES = 30  # With fewer, the facets of a hull are taken to be meant.
MIN_WHEEL_VERTICES = 24  # The same for a cylinder, which so needs 12 sides.
MAX_ROUNDING = 0.95  # Of a hull's half thickness. The rest is the polyhedron inside the radius.
# The greatest moment, over the sum of the other two. No real body has more than 1.
MAX_INERTIA_SHARE = 0.9999
# Of the greatest moment of inertia. A contact keeps the inertia that it started the step with, and
# would feed energy into a thinner needle.
MIN_INERTIA_RATIO = 1.0 / 400.0
ISOTROPY_TOLERANCE = 1e-5  # Moments that agree to this fraction need no gyroscopic motion.
# Of the smaller body's max_extent. A deeper overlap on the first frame gets a warning.
OVERLAP_WARNING_DEPTH = 0.03
MAX_OVERLAP_WARNINGS = 5  # Any further pairs are only counted.

# --- Graph colouring and threads. Work is counted in contact manifolds.

MAX_COLOURS = 20  # For each of three kinds of constraint. Together they fit a 64-bit mask.
WORK_PER_JOINT = 4  # A joint is solved by itself, and manifolds four at a time.
MAX_SET_WORK = 1000  # Islands are packed into solver sets up to this, which fit a core's cache.
MAX_OPEN_SETS = 32  # An island looks for room in so many of the latest sets.
MIN_PARALLEL_WORK = 600  # The colours of a smaller set are too short to divide among threads.
WORK_PER_THREAD = 200  # One more thread is woken for each such amount.
# The bodies, joints, contact batches and static contact batches in one thread's task.
# Smaller tasks balance better, but each costs two atomic operations.
ITEMS_PER_TASK = (128, 8, 12, 12)
WORK_PER_PAIR = 30  # The cost of a pair in the narrow phase, in the light elements of threads.py.

# --- The shapes that other systems meet.

SHAPE_THICKNESS = 1e-3  # Of a body's reach. Other systems keep this far from its surface.
LIMIT_MARGIN = 1e-3  # In radians. A hinge that is this near to a limit is shown as stopped by it.

# Bodies that wait for a blow.
UNTOUCHED = 2.0 * TIME_TO_SLEEP  # The sleep timer of a body that has slept from its start.
WAKE_TIME = 0.03  # In seconds. A force wakes one if it would give it its Wake Speed in this time.
WAKE_LOAD = 5.0 * GRAVITY  # So does a contact that presses harder than this times the two masses.
MAX_SUPPORT_GAP = 0.05  # Of the thicker body's min_extent. Across more, nothing stands.
BALANCE_TOLERANCE = 0.05  # In radians, or in sizes: how far off balance a group may still stand.
