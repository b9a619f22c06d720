"""The tuning constants and tolerances of the skin layers.

The "size" is the diagonal of the character, in metres. A "cycle" is one multigrid cycle: two leave
at most a tenth of the error, and three a fortieth.
"""

import math

# The welded mesh

# A relative change in the squared scale that is smaller than this is only the rounding of Blender's
# single-precision matrices, so the rest shape is not computed again.
SCALE_TOLERANCE = 4e-6
# Coincident vertices are not welded if their bone signatures, which run from 0 to 1, differ by more
# than this. Closed lips coincide, but follow different bones.
MAX_SIGNATURE_GAP = 0.1
# A bone's signature is its index times this, modulo 1. The golden ratio puts the signatures of
# bones with neighbouring indices far apart.
GOLDEN_RATIO = 0.618

# Skin is as hard as bone from the second of these weights of skulls, hands and feet on.
HARD_WEIGHTS = (0.15, 0.6)
HIDDEN_VOLUME = 1e-3  # A bone that starts scaled to this fraction of its volume counts as hard too.
# In m/s², about 15 g. To flesh and cloth, what is more is a cut in the animation, and is not felt.
MAX_ACCELERATION = 150.0
PAINT_LEVELS = 32  # A Jiggle layer rounds each of its paints to so many steps.

# Offset limits, in the Jiggle and Dynamics layers

# The simulated offset is clamped at this multiple of the limit on the offset that is shown. Without
# the clamp, a camera cut or a teleport would keep the skin at its limit for a long time.
MAX_OFFSET_RATIO = 3.0
# Offsets are shown unchanged up to this fraction of the limit, and approach it smoothly from there.
LIMIT_KNEE = 0.75

# Rays

# Skin is pushed this much further than needed, as a fraction of the size, so that it is still clear
# after rounding. A ray from the skin skips the same distance, so as not to hit the skin itself.
CLEARANCE = 1e-4
# The work of a ray cast, in the units of `threads.parallel_for`. It only decides when threads are
# used. Callers scale it down by the fraction of their rays that they expect to search the BVH.
RAY_COST = 30.0

# The Collide layer

# Cycles for smoothing the ray directions and the falloff round a push.
COLLIDE_CYCLES = 2
# The exponential falloff round a push is cut off at this height, as a fraction of Max Distance.
# A lower value moves more of the mesh by amounts too small to see.
FALLOFF_CUTOFF = 1e-3
# Smoothing may raise a node to at most this multiple of its own falloff height, so that the rim of
# the falloff still goes to zero.
MAX_FALLOFF_GAIN = 4.0

# Muscles

# A muscle acts in full within one Max Distance, along the surface, of the skin that covers it at
# rest. Its weight then fades, and is zero at this multiple of Max Distance.
BINDING_REACH = 1.5
# Rays are grouped by rounding each component of their direction to 1 / this. More groups reject
# more rays without a search, but each costs a pass over the muscle's vertices in every frame.
DIRECTION_STEPS = 3
# The push fades from full to zero between these cosines of the angle between the ray and the posed
# skin's normal. Skin that has turned away from the ray no longer covers the muscle.
FACING_FADE = (0.1, -0.4)
# The same, for a muscle that lies wholly above the skin. Only skin that faces it squarely is lifted
# over it, so that a muscle which has left is not followed.
ABOVE_SKIN_FADE = (0.8, 0.5)
# Pushing a node out of one muscle may push it into the next, so this many passes are allowed.
MAX_DEPENETRATION_PASSES = 3

# Pushers and colliders

# A dent is at most this fraction of the flesh's thickness. It is under a half, so that dents from
# the two sides of a limb cannot meet.
MAX_DENT_RATIO = 0.42
# An open sheet that lies deeper than this fraction of the thickness presses the far side instead.
FAR_SIDE_RATIO = 0.58
# A closed collider that is this many times deeper than the deepest dent has passed into the body,
# and no longer presses the skin.
PASS_THROUGH_RATIO = 3.0
# Cosines of the angle between a ray and the normal of what it hits. Below the first the dent runs
# along that normal, and above the second along the ray.
GRAZING_FADE = (0.2, 0.6)
# A ray leaves a collider that overlaps itself through at most this many of its surfaces.
MAX_RAY_CROSSINGS = 4
# In sizes of a face. A sheet that is deeper than this under the face is no crease in a dent.
MAX_CREASE_DEPTH = 0.7
CREASE_PASSES = 2  # The second mends what is left where a face has tilted as it sank.
# In Pa: the pressure of a liquid that makes the deepest dent, as in flesh of a modulus of 12 kPa.
FULL_DENT_PRESSURE = 5000.0

# The Relax layer

# Cycles for each global step. The next iteration corrects what they leave.
RELAX_CYCLES = 2
# A principal stretch is clamped to at least this. In a triangle that is crushed further, the
# direction to push in is mostly noise.
MIN_STRETCH = 0.1
# A rest triangle whose ratio of width to length is below this is left out, since its strain would
# be mostly single-precision rounding.
MIN_ASPECT_RATIO = 1e-3

# The Smooth layer

# Detail is carried by a surface that is smoothed by this fraction. Smoothed in full, a finger would
# shrink to a line, which has no tangent frames.
DETAIL_SMOOTHING = 0.9
# How far a unit of pressure moves a node at rest. Its area vector sums twice the areas of its
# triangles, and its mass is about a third of those areas, so the ratio is 6.
REST_RESPONSE = 6.0
# The response is capped, or a sliver that the pose has enlarged would be thrown far by its tiny
# rest mass.
MAX_RESPONSE = 2.0 * REST_RESPONSE
# The least volume that skin is taken to sweep for a unit of pressure: 3% of that at rest. Crushed
# skin has no area with which to give volume back, and would need a pressure without bound.
MIN_COMPLIANCE = 0.03 * REST_RESPONSE**2

# The Dynamics layer

# Substeps are as many as the greater of these two asks, times the scene's Quality factor. BDF2
# damps what its step cannot resolve, so more substeps keep short ripples alive for longer.
MIN_SUBSTEPS_PER_SECOND = 96.0
SUBSTEPS_PER_PERIOD = 10.0
# Cycles for the coupling between neighbours. One would overshoot, and feed the ripples that the
# coupling should damp.
DYNAMICS_CYCLES = 2
# For Depth Limit, the depth over the bone may fall by at most this many metres for each metre along
# the skin. Otherwise the skin would be pinned wherever a bone comes through it.
MAX_DEPTH_SLOPE = 0.5
# The deepest that a collider may dent the flesh, as a fraction of the size. Flesh and Cloth use it
# too. They have no Max Distance setting, and this bounds the length of its rays.
MAX_DENT_DEPTH = 0.1
# This fraction of a one-ring's inertia is added about every axis. It keeps the rotation that is
# fitted to a ring which is nearly a line from spinning about that line.
RING_REGULARISATION = 1e-3
# Guards divisions in single precision. Its square is still a normal single-precision number.
TINY32 = 1e-18

# The Wrinkles layer

WRINKLE_EDGES = (2.0, 3.5)  # Wrinkles fade in between so many edges to a wavelength.
WRINKLE_SPREAD = 0.5  # In wavelengths: the distance over which the strain is smoothed.
WRINKLE_CYCLES = 2  # For that smoothing.
WRINKLE_CELL = 2.5  # In wavelengths. A ridge runs about this far before it forks or ends.
MAX_COMPRESSION = 0.3  # Skin that is compressed further folds, and its wrinkles grow no deeper.

# The Cloth layer

# The loads and the colliders' planes are taken so many times a second, times the Quality factor,
CLOTH_ROUND_RATE = 120.0
CLOTH_SUBSTEPS = 8  # and each such round has so many substeps.
CLOTH_CLEARANCE = 1e-3  # In sizes, from colliders.
HALF_HOLD_FREQUENCY = 4.0 * math.pi  # In rad/s, for a weight of 0.5. It is that of a half pin.
CLOTH_DAMPING_FREQUENCY = 2.0 * math.pi  # In rad/s. Free cloth is damped as if it swung at this.

# The Untangle layer

# Skin that is held back from its animation by more than this fraction of the size has snagged, and
# the layer tries again from the rest pose. A lower value lets a limb jump through another sooner.
MAX_LAG = 0.1

# Joins between the meshes of a character

# The distance along the skin over which the correction at a join fades, as a fraction of the size.
JOIN_FADE = 0.02
# Nodes at a join, and those of weight 0, are pinned by a penalty this many times as stiff as a free
# node's mass and coupling together, so that they miss their target by about 1 / this.
JOIN_STIFFNESS = 1e4
# Cycles for spreading that correction.
JOIN_CYCLES = 3

# Scheduling

# The time that Blender takes to evaluate a frame, in the units of `Deformer.cost`. It only decides
# how many layers run ahead on the second thread.
READ_COST = 2.0
