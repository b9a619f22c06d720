"""The rope solver's tuning constants and tolerances.

T = sqrt(length / g) is a strand's time scale, in which it swings through about a radian. A
contact's thickness is the distance that it keeps: the rope's radius plus that of what it touches.
"""

from ...settings.timing import EARTH_GRAVITY

GRAVITY = -EARTH_GRAVITY[2]  # In m/s². It gives forces a scale, whatever the scene's gravity is.

# --- The time step. The longest is divided by the quality's effort.

STEPS_PER_TIME_SCALE = 80.0  # About 500 in a swing, over which BDF2 then loses little energy.
MAX_DT_RANGE = (1e-3, 1e-2)  # In seconds. They bound the cost of short ropes and the error of long.
FIRST_DT = 1e-3  # In seconds. The first step has no history and is of first order, so it is short.
MIN_DT_RATIO = 1.0 / 256.0  # Of the longest. A step this short is accepted however it ends.
# Each bad step that has to be accepted raises the shortest by this factor, for the rest of the
# frame. The rope is then crushed or snarled, and short steps only cost time.
MIN_DT_GROWTH = 1.05
MAX_MIN_DT_RATIO = 1.0 / 8.0  # Of the longest: how far that can go.
DT_GROWTH = 1.4  # From one step to the next. BDF2 is unstable under steady growth beyond 2.4.
MAX_DT_EXCESS = 1.5  # A step is rejected if it is this many times as long as its contacts allow.
MAX_DT_SHRINK = 8.0  # The most by which one rejection divides the step, as the estimate is rough.
# How far a contact's plane may be from the true surface after a step, as a fraction of the distance
# between the axis and that surface. Errors that were allowed to add up would cut through it.
MAX_PLANE_ERROR = 0.08
# In thicknesses: how far a contact may slide past its segment's end. The next may bend into its
# way.
MAX_OVERRUN = 0.2

# --- Newton's method.

MAX_ITERATIONS = 16  # After these a shorter step is tried. Past half of them, it stops growing.
MAX_SEGMENT_CHANGE = 0.5  # In segment lengths, for one iteration. More outruns the linearisation.
# In segment lengths: the change of a converged iteration. Half its square is left as stretch.
SEGMENT_TOLERANCE = 3e-3
CONTACT_TOLERANCE = 3e-3  # In thicknesses, which is under a third of CONTACT_SOFTNESS.
# Friction converges to CONTACT_TOLERANCE over this, which is 3% of the normal force. That applies
# once the normal force exceeds this many weights of the capsule.
FRICTION_ERROR_WEIGHT, HEAVY_LOAD = 0.1, 1000.0
LOOSE_TOLERANCE = 10.0  # Times those two. It is accepted once the iterations are used up.
MAX_BISECTIONS = 12  # Of the line search, which then has its length to 1 part in 4,096.
MAX_CG_ITERATIONS = 40  # For contacts between ropes. Newton's next iteration mends what is left.
CG_TOLERANCE = 1e-4  # Of the first squared residual, so the residual falls to a hundredth.
# The same with proxies. A rope and a proxy that move together leave only a small residual.
PROXY_CG_TOLERANCE = 1e-10
CG_PER_PROXY = 12  # Further iterations, which are two for each degree of freedom.

# --- The material. Tensions are in weights of the island's heaviest strand, with its loads.

# The tension that would double its length. With no compliance at all, two pins could lock it.
AXIAL_STIFFNESS = 1e8
# Past this it stretches like elastic, since an animation cannot be resisted.
YIELD_TENSION = 4000.0
MAX_PUSHED_SEGMENTS = 30.0  # It crumples under more than their weight, if it lies on a floor.
# No length constraint is stiffer in the matrix than its node's other terms divided by this. That
# leaves the factorisation about five of its sixteen digits.
MIN_COMPLIANCE_RATIO = 1e-11
# The sideways force on a compressed strand, as a fraction of the compression. It buckles a straight
# strand that would otherwise stand on its end.
IMPERFECTION = 0.1
# In radians over the strand's length, for each axis. They differ, so that it leaves any plane.
IMPERFECTION_WAVES = (11.0, 17.0, 7.0)

# --- Time constants, in seconds.

PIN_CATCH_TIME = 0.05  # An end that is pinned again glides 98% of the way to its pin in 0.2 s.
TENSION_FILTER_TIME = 0.02  # For breaking. Unfiltered, any jerk would break an inextensible rope.
LEANING_TIME = 0.02  # A load turns toward a taut rope within about a frame.

# --- Contacts.

# In thicknesses: the depth over which the force grows e-fold. A million times its own weight then
# squashes a rope by 14%. Smaller values are harder for Newton's method.
CONTACT_SOFTNESS = 0.01
TANGENT_STIFFNESS = 0.2  # Of the normal stiffness. More slips less, and is harder to solve.
# A contact that opens in an iteration keeps this fraction of its force, in case it closes again.
RELEASE_RATIO = 0.1
MAX_DEPTH = 0.3  # In thicknesses. What is crushed further pushes no harder.
# An overlap that no force made, as a drawn one, is undone at this many m/s times the square root of
# the thickness in metres. The rope then hops by about a hundredth of the thickness.
DEPENETRATION_SPEED = 0.5
# A contact may also undo this fraction of its motion, by which its last plane may have been wrong.
SLIDING_RECOVERY = 0.1
# Near a pin, a rope's radius is at most this fraction of its distance from that. The pin may lie on
# a surface, or hold other ropes too.
TAPER = 0.25
# Two places on a strand keep apart by at most this fraction of the length between them. It is under
# the 2 / pi of a half circle, so neighbours in a bend do not push each other.
SELF_CONTACT_RATIO = 0.55
# A strand cannot touch itself while every segment has this cosine with the line between its ends.
STRAIGHT_COSINE = 0.3
MIN_SMOOTHING_COSINE = 0.97  # A kink that turns a normal by more than 14 degrees is a real one.
MIN_CAPSULE_LENGTH = 0.5  # In radii. Shorter segments are joined, as they would add only contacts.
MAX_CACHED_CONTACTS = 6  # For each capsule. Any further ones start from zero.
# A cached contact warm starts a new one if their distance, in capsule lengths, and the difference
# of their normals add up to less than this.
MAX_MATCH_DISTANCE = 0.6

# --- The first shape, settling and sleep.

# A strand between two pins starts as it is drawn if its length is within this fraction of that.
DRAWN_LENGTH_TOLERANCE = 0.02
INITIAL_LIFT = 1e-3  # In radii. A rope that is drawn exactly on a floor belongs above it.
# Times the drawn length inside the collider at a pin. Hanging, more of the rope lies in it.
BURIED_LENGTH_RATIO = 1.5
CHORD_PASSES = 3  # Pushing one segment out of a collider may tilt the next one in.
PAYING_OUT_TENSION = (
    10.0  # In its weights. One that is too short for its bodies settles under this.
)
MAX_SETTLING_STEPS = 4000  # It bounds the time spent on a strand that falls for ever.
SETTLED_ACCELERATION = 1e-6  # As a fraction of gravity. What is left is far too small to see.
SLEEP_SPEED = 2e-5  # In lengths per T. A strand sleeps after being slower than this for one T.

# --- Warnings, as ratios to the rope's length.

WARN_SPAN = 1.0 + 1e-4  # Between its pins. The margin spares a rope that is drawn exactly taut.
WARN_STRETCH = 1.01  # Far beyond what it stretches below YIELD_TENSION.

# --- Memory and threads.

CONTACTS_PER_CAPSULE = 8  # Contacts beyond this mean are dropped. Unused pages cost no memory.
SPARE_CONTACTS = 32  # For each strand, so that one of few capsules has enough.
WORK_PER_NODE = 30  # The cost of a node in a frame, in the light elements of threads.py.

# --- Proxies, which are the rigid shapes of other systems.

PROXY_STEP_RANGE = (1.0 / 2000.0, 1.0 / 120.0)  # In seconds, for the world's steps.
# In a proxy's least extent. The world's steps get shorter while the ropes keep shifting it by more.
PROXY_TOLERANCE = 0.04
PROXY_MARGIN = 0.02  # In reaches: how far it may be pushed in a step, beyond a part of its travel.
# In masses over dt². With the first, a jerk hardly bounces. Greater values slow the solve.
HOLD_STIFFNESS, PIVOT_STIFFNESS = 300.0, 10.0
# Of a proxy's least extent. An end that is tied less deep inside it counts as on its surface.
MAX_KNOT_DEPTH = 0.25
CONTACT_PIVOT_STIFFNESS = 2.0  # Likewise, for each point of a contact. A pile has hundreds.
LOAD_GAIN = 0.2  # The fraction of a light force that becomes a steady load in the world's step.
MAX_LOAD_RATIO = 2.0  # Of a load to the force, which may flicker.
# Pivots further than this from a rope, or beyond this many proxies, count as open. They bound the
# cost of a rope in a pile. A ragdoll needs fewer.
MAX_PIVOT_HOPS, MAX_BEARING_PROXIES = 8, 32
# The same in a pile: for those that only touch a proxy and are not much heavier than it, while the
# ropes pull that with less than this many of its weights.
MAX_PILED, PILED_LOAD = 4, 15.0
PIVOT_SLOP = 0.05  # Of a step's fall. A contact that moves by less neither opens nor closes.
# In m/s. A contact that parts more slowly counts as closed. Under a heavy load, the rigid solver
# leaves such speeds on a light platform, and opening some of its contacts would tip it.
MIN_PARTING_SPEED = 0.3
# As a fraction of gravity. A rope that is too short draws its bodies in so gently that none flies.
DRAWING_ACCELERATION = 0.3

# --- The deformable shapes of other systems.

HOLD_FLATNESS = 0.05  # Nodes that spread less than this ratio in some direction count as flat.
HOLD_TOLERANCE = 0.005  # In lengths of the rope: how far a body's weight may draw it off the end.
# The same in sizes of a sheet or of hair. A jerk draws those off by some ten times as much.
SHEET_HOLD_TOLERANCE = 0.0007
# In seconds. The shortest bounds the time that a frame takes, and the longest what a swing loses.
HOLD_STEP_RANGE = (1.0 / 2000.0, 1.0 / 144.0)
# In radii. A push moves a node no further at once, since that move is not tested against colliders.
MAX_PUSH = 0.5
