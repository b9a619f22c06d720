"""The tuning constants and tolerances of the explicit integrator.

Overstretch is the fraction by which an edge is longer than its strain limit allows.
"""

# Time steps.

# In elements. A body that could come this much nearer to something in a step has the step halved.
# It is more than an FEM body's, because contact is also solved in each substep.
MAX_APPROACH = 2.0
# The most times that one step is taken. After the last, the contact step repairs what is unsafe.
MAX_ATTEMPTS = 4
MAX_COARSE_ATTEMPTS = 10  # The same while each finds its substeps far too long, as under a blow.
# A step that needed more repairs than this counts as failed, so the next ones are halved.
MAX_REPAIRS = 6

# Substeps. The multiplier raises their number above what stability needs.

# The most substeps before the contact planes are chosen again. More would cost less, but the planes
# would lag further behind curved surfaces.
MAX_SUBSTEPS_PER_ROUND = 12
# A garment has many contacts, so under a multiplier its rounds may have so many times as many. With
# more, the chatter of its nodes would be taken for motion, and the planes would be wrong.
MAX_ROUND_LENGTHENING = 2.0
# The multiplier rises when an edge's strain is above this multiple of its strain limit,
MAX_STRAIN_RATIO = 1.6
# or when a contact yields by more than this fraction of its gap.
MAX_CONTACT_DEPTH = 0.35
# A step with a strain above this multiple, which is Max Stretch, is taken again if that can help.
RETAKE_STRAIN_RATIO = 1.9
# While a collider or a seam forces a shell, its overstretch counts at this quantile of the nodes,
# or as this fraction of the worst.
FORCED_QUANTILE, FORCED_PEAK_FRACTION = 0.99, 0.2
# Pins can keep a shell overstretched for good, so the second, higher limit on the multiplier holds
# only while the error is large and growing.
MAX_MULTIPLIER, MAX_CRISIS_MULTIPLIER = 6.0, 24.0
# In seconds: the shortest substep that stretch asks for while its wearer forces a garment. Stiffer
# edges cannot make a tight one fit. They would reach the bound on their force, and the weakest
# would take all the stretch.
MIN_FORCED_SUBSTEP = 1.1e-4
# The range of the factor by which the multiplier rises after a step. Within it the factor is the
# root of the error, since constraints yield with the square of the substep.
MIN_RISE, MAX_RISE = 1.3, 3.0
# A step after which the multiplier rises by more than this factor is taken again. An unsafe step is
# also taken again, with the multiplier raised by this factor.
RETAKE_RISE = 1.5
# The factor on the multiplier after a good step. A slower fall retakes fewer steps.
MULTIPLIER_DECAY = 0.9

# A part has at least so many nodes. With fewer, threads would mostly wait for each other.
MIN_PART_NODES, MAX_PARTS = 1500, 16

# Strain limits and fold limits. Only those that are nearly reached are listed and projected.

# The lists are made anew once in so many substeps. More would cost less, but need wider margins.
SUBSTEPS_PER_LISTING = 4
# An edge is listed from this fraction of its maximum length.
LISTED_LENGTH = 0.985
# The most sweeps over the listed edges in a substep. More than one is taken only if they are few.
MAX_STRAIN_SWEEPS = 8
# In rest lengths a second: how fast an overstretched edge may shorten. More would stop a blow
# sooner, but each shortening of the substep would then stiffen stretched edges, and feed a bounce.
MAX_CONTRACTION_RATE = 100.0
# The factor on that while a collider forces the shell. An edge that is caught must then be strong
# enough to drag the cloth free.
FORCED_CONTRACTION_GAIN = 6.0
# In 1/s: it may also shorten by its overstretch so often. Else the weakest edge would take it all.
FORCED_HARDENING = 4000.0
# Cosines of a quad's fold: it is listed from 41 degrees, and limited to 66. That leaves room to
# yield before 90 degrees.
LISTED_FOLD_COSINE, MIN_FOLD_COSINE = 0.75, 0.4
# In radians. A fold is opened by no more in one substep, since its Jacobian holds only nearby.
MAX_FOLD_CORRECTION = 0.1

# Attached loads.

# How far an edge would give if it bore the whole load, at the shortest substep that a load allows.
LOAD_STRAIN = 0.005
# They bound a frame's time under a load: in seconds, and in nodes times substeps a second.
MIN_LOADED_SUBSTEP, MAX_LOADED_WORK = 1e-6, 1e9
# In seconds, for a load's peak, the offsets and the multiplier. A load has short steps, and a
# multiplier that fell after each would soften and stiffen the edges by turns, and feed a bounce.
LOAD_FADE_TIME = 0.1
# The multiplier's least rise. It has the step taken again, before the stretch becomes an offset.
MIN_LOADED_RISE = 2.0
# Of a plastic edge's stretch past its limit, the part that is elastic. It is also the part of a
# blow's energy that comes back. Less would need shorter substeps for the same load.
ELASTIC_FRACTION = 0.35
MAX_ELASTIC_STRAIN = 0.01  # It bounds the force of an edge that pins pull open.
BLOW_HEADROOM = 9.0  # A blow may need this many times the force that yielding edges have given it.
MIN_LOAD_MULTIPLIER = 2.0  # A pull that one edge would bear with a lower multiplier is no load.
LOADED_CONTRACTION_GAIN = 50.0  # The factor on the speed of each limit, and so on its force.

# Tethers.

# In rest lengths a second: how fast an overstretched tether may shorten. That bounds its force on a
# stitched node, which at the rate of an edge would be less than a person's weight.
TETHER_CONTRACTION_RATE = 2000.0
# In each radian of the directions round a held node. Fewer would let a swinging load stretch the
# cloth further, and more would cost time.
TETHER_CONES = 6
CLOSED_STITCH_LENGTH = 1e-9  # In metres. A seam whose limit is shorter has been sewn.

# Membranes.

# Past this compressive strain a membrane is packed, and resists fully however it is painted.
PACKED_STRAIN = 0.3
# In rest lengths. The shear force divides by a thread's length, but by no less than this.
MIN_THREAD_LENGTH = 0.7

# Contact.

# In gaps. A pair that is predicted to come this close in a round gets a contact.
ACTIVE_DISTANCE = 1.3
# A pair whose motion is nearer than this cosine to head-on, 11 degrees, does not count as sliding.
HEAD_ON_COSINE = 0.98
# A sliding pair takes its plane from further along its path, if it then starts with more than this
# fraction of its distance.
MIN_PLANE_CLEARANCE = 0.9
# A pair takes a floor's normal if its sides are apart along it by this fraction of the point's
# height, or of the gap. That leaves room for the contacts round the point to yield.
MIN_FLOOR_CLEARANCE = 0.6
FLOOR_TOLERANCE = 0.1  # In gaps. A face that rises less above a floor's plane counts as under it.
SAME_FLOOR_COSINE = 0.995  # Two points have the same floor if its normals agree to 6 degrees.
# As a fraction of a free node's inverse mass: the least inverse effective mass of a contact.
# Without it, a push next to a pin would fling the other end of the edge.
MIN_INVERSE_MASS_RATIO = 0.02
# In gaps a second: how fast a pair that is too close is opened. Faster would make it jump apart.
SEPARATION_SPEED = 36.0
# In edges a second: how fast intersecting meshes are drawn apart.
DEPENETRATION_SPEED = 20.0
# In m/s^2. Depenetration contacts may contradict each other, so their force is bounded.
DEPENETRATION_ACCELERATION = 300.0

# In gaps: how far a rigid shape may end a step from where the substeps had it.
MAX_RIGID_LAG = 0.25
# In seconds: the longest step while a taut cloth bears a ragdoll or a soft body. In a longer one, a
# foot would give way by centimetres when the cloth stops the whole body, and the force with which a
# soft body presses would lag.
TAUT_STEP = 1.0 / 1000.0
RIGID_STEP_RANGE = (1.0 / 2000.0, 1.0 / 72.0)  # In seconds. The shortest bounds a frame's time.

# Snags, which would otherwise draw a shell out without end.

# Over this range of overstretch at its own nodes, a contact's friction fades to zero.
SLIP_OVERSTRETCH = (0.02, 0.08)
# Over this range of overstretch anywhere in a body, its friction with moving colliders does too.
BODY_SLIP_OVERSTRETCH = (0.04, 0.1)
# In m/s^2. A node that a moving collider presses this hard has no friction, and can slip out.
PINCH_ACCELERATION = 5000.0
# Past this overstretch, a node's contact with a moving collider is switched off so that the shell
# can unsnag. The second value is for when the two intersect already.
UNSNAG_OVERSTRETCH = (2.0, 0.1)

# Relaxation, with time stopped.

# In seconds: the length of each step. No velocity is kept from one to the next.
RELAX_DT = 0.005
# Relaxation and dressing end after the first number of steps, to bound their time. Relaxation also
# ends after the second number without progress.
MAX_RELAX_STEPS, MAX_STALLED_STEPS = 400, 40
# A garment is relaxed only if it is widely overstretched by more, since it may be worn tight.
MAX_GARMENT_OVERSTRETCH = 0.1

# Sewing and dressing, with time stopped. Their steps keep their velocity.

FITTING_DT, DRESSING_DT = 1.0 / 96.0, 1.0 / 192.0  # In seconds: the steps of the two.
# In seconds: for seams to close if nothing is tight, and at most. A garment then has so long to
# slip into place without friction, and to settle under gravity.
SEWING_TIME, MAX_SEWING_TIME = 0.6, 2.0
SLIPPING_TIME, SETTLING_TIME = 0.25, 0.35
SAMPLES_PER_STITCH = 12  # Across a body's depth they are then closer than a wrist is thick.
MIN_GUIDE_SINE = 0.3  # Where a stitch meets a solid more steeply, it has no way round.
# In edges: how far it may cut into a solid, as the chord of a tight seam does.
MAX_STITCH_DEPTH = 0.5
# In weights: the lift on a garment that is too tight to close. A waist that was laid out at the
# hips belongs above them, and could as well slip down.
TIGHT_LIFT = 0.5
GUIDE_SPEED = 0.5  # In m/s: how fast a stitch is lifted out of a solid.
FITTING_DRAG = 12.0  # In 1/s. Without it the panels would fly on, and the garment would swing.
# In m/s: the mean speed at which the furthest point of a wearer moves into its pose.
DRESSING_SPEED = 2.0
POSED_STEPS = 8  # It then holds the pose for so many, in which the edges recover from any repair.

# The air.

# In seconds, in which a sealed cloth takes in air. Quicker would trap the overshoot of inflating.
VALVE_TIME = 0.1

# In the sum of the two thicknesses: a closed stitch. Contact must have room to keep the two apart.
STITCH_LENGTH = 1.5

# The pins of a worn cloth.

# Of a shape's effective mass at its pins: what they borrow together. The substeps then count on
# that much too little give, which near 1 is unstable.
PIN_MASS_FRACTION = 0.1
# In its own masses: the most that one borrows. It is reached by a pin that no shape carries.
MAX_PIN_MASS_RATIO = 1e6
PIN_TOLERANCE = 0.002  # In sizes of the cloth: how far they may give in a step.
PIN_STEP_RANGE = (1.0 / 2000.0, 1.0 / 96.0)  # In seconds. The shortest bounds a frame's time.
PIN_FADE_TIME = 0.05  # In seconds, for their offsets. Quicker would throw the cloth and its wearer.
