"""The tuning constants and tolerances of cloth."""

from ....settings.timing import EARTH_GRAVITY

# In m/s^2. Limits and damping use it in place of the scene's gravity, which may be zero.
STANDARD_GRAVITY = -EARTH_GRAVITY[2]
# In steps a second: four to a frame at 24 fps. The air's forces are held through each step.
MIN_STEP_RATE = 96.0

# The mesh.

# A triangle's area over the square of its longest side. A thinner one has no reliable plane, and
# gets no membrane or plate.
MIN_TRIANGLE_ASPECT = 1e-4
# As a fraction of the median node's mass. Lighter nodes would shorten the substep.
MIN_NODE_MASS = 0.1
# In thicknesses: how far it may be moved as a whole to start clear. It can bend its way out of
# anything deeper.
MAX_INITIAL_MOVE = 4.5
# Without UVs, the warp is the thread that is nearer to this: upright, or on a level sheet along y.
WARP_AXIS = (0.0, 0.3, 1.0)
# In heights of a triangle beside a seam: the gap that it keeps from the rest of its cloth.
SEAM_GAP = 0.5
# In seconds, for each factor of e in a stitch's force once its time is up. A sudden pull would
# overstretch a tight part before that could slip into place.
TIGHTENING_TIME = 0.1
CLOSED_STITCH_RATE = 250.0  # In edges a second. A seam must be stronger than the edges beside it.
# The factor on the mass of a node in a garment's seam, for its allowance. A limit's stiffness goes
# with that mass, and each side of a seam has only half the area of a node.
SEAM_LAYERS = 2.0
MIN_SEAM_EDGE = 0.2  # In median edges. The ends of a shorter one along a seam are one node.
MAX_COLLAPSED = 3  # Vertices in such a node. Along a finely divided border, it would have no end.

# Stretch.

# As a fraction of Max Stretch: the strain limit. It is lower, because a limit yields a little.
# The second is for a garment, which needs its give more than a margin for sudden loads.
STRAIN_LIMIT_FRACTIONS = (0.5, 0.65)
# As a multiple of the stiffness at which its own weight would double its length. More would only
# cost time.
MAX_STIFFNESS = 1000.0
# The substep suits this fraction of the triangles. The others are softened to suit it.
MEMBRANE_QUANTILE = 0.8
# In metres: the wavelength at which waves in its plane get the damping ratio that the artist set.
DAMPED_WAVELENGTH = 0.2
# The range of the damping ratio of the mesh's shortest waves. With less they would ring, and more
# would need a shorter substep.
MESH_DAMPING_RATIO = (0.1, 0.25)

# Bending.

# The substep suits this fraction of the plates. The others are softened to suit it.
BENDING_QUANTILE = 0.9
# The value of  w^2 dt (dt + 2 T)  for a plate's highest frequency w and damping time T. Symplectic
# Euler is stable below 4.
BENDING_STABILITY = 3.0
# In membrane substeps. Viscosity is lowered before bending is evaluated more often than this.
MIN_BENDING_INTERVAL = 6.0
# In nodes times substeps a second. Bending is softened if it would need more than this, and also
# more than three substeps for each of the membrane's.
MAX_BENDING_WORK = 4e8
# As a fraction of a triangle's height at rest. Its leverage on a hinge grows no further below this,
# or a squashed triangle would be too stiff for the substep.
MIN_HINGE_HEIGHT = 0.7
# A quad gets a fold limit only if its cosine at rest is above this, 53 degrees. The limit would
# fight the rest shape of one that is modelled much more folded.
MIN_REST_FOLD_COSINE = 0.6

# The air, and damping.

# As a fraction of the drag face-on: the drag edge-on, without which a sheet would slice freely.
SKIN_FRICTION = 0.02
# The factor on a kinematic node's mass, in finding the rigid motion that damping leaves alone. It
# is so large that this motion follows the pins.
KINEMATIC_MASS_RATIO = 1e7
# In radians: how far the flutter of a single face in the wind may turn in a step. The air's forces
# are held through the step, and with more they would drive that flutter.
MAX_FLUTTER_ANGLE = 1.5
MIN_AIR_STEP = 1.0 / 1000.0  # In seconds. It bounds a frame's time.

# Pressure, and sealed air.

# The substep is so short that an edge at its limit would yield by this fraction of its length under
# the pressure times the cloth's size. In a ball the tension is a seventh of that.
PRESSURE_YIELD = 0.1
# A closed cloth would leap if all its pressure came at once. That starts at this acceleration of
# the cloth, in m/s², and grows by a factor of e in so many seconds.
FIRST_PRESSURE, INFLATION_TIME = 20.0, 0.06
# It is divided by the room that the cloth has left to swell, as a fraction, or by this. So a ball
# starts firm, and does not sag.
MIN_SLACK = 0.02
ATMOSPHERE = 101_325.0  # In Pa.
# The value of (w dt)^2 for the air's highest frequency w. With its damping it is stable below 2.
GAS_STABILITY = 1.2
# The air grows no stiffer below this fraction of its first volume, or below this multiple of the
# area to the power of 1.5. That is a third of a sphere's, as in a thin mattress.
SQUEEZED, MIN_INFLATED_VOLUME = 0.8, 0.03

# Tearing. Loads are strains, over the strain at which whole cloth tears.

TIP_STRENGTH = 0.6  # The load at which a crack runs on.
SECOND_CRACK = 1.25  # The load at which another starts, while one is running.
CRACK_SPEED = 60.0  # In m/s.
MIN_CRACK_COSINE = -0.2  # Of the sharpest turn that a crack takes.
TEAR_UNEVENNESS = 0.03  # The fraction by which the strength of an edge varies either way.
# An edge also tears when one beside it is strained so many times as much, as by a pull on the bias.
TEAR_SIDE_RATIO = 1.3
TEAR_LIMIT_RATIO = 1.6  # Where it can tear, its strain limit is at least this load.
MIN_TEAR_WEIGHT = 0.1  # With less paint, it does not tear.
LIP_INSET = 0.1  # The fraction of the way to the middle of its triangles that a split node goes.
MIN_SCRAP = 40  # The fewest triangles that can tear loose.
