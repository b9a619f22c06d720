"""The tuning constants and tolerances that all deformable bodies have in common.

`explicit/` and each kind's folder have a `constants.py` of their own.
"""

import math

# Time steps. The longest step is halved, and not just shortened, so that few matrices are factored.

# The shortest step is 1/32 of the usual one. This bounds the time that a frame takes.
MAX_HALVINGS = 5
# Of those, so many may be spent on loads or on failures to converge. Either can last for good.
MAX_FAILURE_HALVINGS = 3
# The factor on a garment's sliding in the last frame, for the next. It also stands for the wearer's
# acceleration, which the predicted paths lack.
SLIDE_HEADROOM = 2.0
# A step is at most this fraction of the time in which a load would tip a body over.
MAX_TUMBLING_FRACTION = 0.9
# That limit rises by at most this factor in a step. Following a bounce would feed the bounce.
TUMBLING_RECOVERY = 1.005
# Quickly converged steps in a row, before one of those halvings is undone. Fewer would switch to
# and fro, and pay with a failed step each time.
FAST_STEPS_PER_DOUBLING = 12
# In halvings. A step may use a matrix that was factored for one that is this much longer. Beyond
# that it takes the next shorter one, since too stiff a matrix cannot make the solve overshoot.
NOMINAL_STEP_SLACK = 0.3

# Impacts of hard bodies, in the times that sound takes to cross one.

STEPS_PER_CROSSING = 10.0  # The bounce is then within about 2% of that with far shorter steps.
MIN_STEPS_PER_CROSSING = 6.0  # With so many of the usual steps, none is shortened.
MIN_HEAP_TOUCHES = 3  # Nor is one for a body that presses on so many others.
IMPACT_CROSSINGS = 3.0  # For so long the steps stay short. A ball's impact takes a little over two.
IMPACT_LOOK_AHEAD = 1.5  # In usual steps, so that a body that speeds up is not missed.
# The factor by which each later step may be longer. With a jump, BDF2 would extrapolate the ringing
# that the impact has left.
IMPACT_STEP_GROWTH = 1.4
# Of a step's travel. An impact dents a hard body by less than the usual tolerances, and an error of
# the solve would become speed.
IMPACT_TOLERANCE = 0.02
MIN_IMPACT_SPEED = 0.25  # In m/s. What is slower bounces by 3 mm at most, and may be only rolling.

# Islands step side by side if they have this many nodes on average. A smaller one's step is mostly
# Python, and threads would only wait for each other.
MIN_THREADED_NODES = 1000

# The implicit step, in which the elastic solve and the contact step alternate.

# A step that needs more than half of these iterations counts as slow.
MAX_COUPLING_ITERATIONS = 16
# In element sizes. A body's own solve has converged when it would move no node further.
SOLVE_TOLERANCE = 2e-3
# In element sizes. A body has converged when contact would move none of its nodes further.
COUPLING_TOLERANCE = 5e-3
# In element sizes. A step that runs out of iterations has failed only if its error is above this.
FAILURE_TOLERANCE = 1e-2
# A violent step is not solved as finely as a calm one. It ends when its first error has shrunk by
# this factor, with tolerances that are at most so many times as wide.
RELATIVE_TOLERANCE, MAX_SLACK = 0.4, 10.0
# A measured flexibility is raised by this factor. One that is too high only slows the iterations,
# but one that is too low makes them oscillate.
FLEXIBILITY_BIAS = 1.2
# The range of the factor by which one measurement may change a flexibility, since each is noisy.
FLEXIBILITY_CHANGE = (0.6, 4.0)
# The flexibility of a rigid shape, which is as good as zero.
PROXY_FLEXIBILITY = 1e-9
# In seconds. A body that was pinched keeps no velocity for this long, because the energy that it
# stored would fling it away.
PINCH_RECOVERY_TIME = 0.4
# In thicknesses of a body: how far its mesh is put from what it would be shown crossing.
SHOWN_GAP = 0.5
SHOWN_REACH = 0.3  # In elements: how far its mesh may stand out from its collision mesh.
MAX_SHOWN_RETRIES = 3  # Of pressing a frame's meshes apart, each with another of them held still.
# The strain from which a mesh may have creases that are smaller than its elements.
MIN_CREASE_STRAIN = 0.15
# Where the volume round a node is under this fraction of its own, elements may be inside out.
MIN_UPRIGHT_VOLUME = 0.2

# Pins.

# A pin of this weight or more is kinematic. Its spring would ring at over 60 Hz.
KINEMATIC_PIN_WEIGHT = 0.999
# In rad/s. A pin of weight 0.5 is a critically damped spring of 2 Hz, as the manual says.
HALF_PIN_FREQUENCY = 2.0 * math.pi * 2.0

# Release and settling.

# In frames. The step of the central difference that gives a velocity on the first frame.
VELOCITY_DIFFERENCE_STEP = 1e-4
# In sizes of the body. Moving it further than this, to start clear, gets the artist a warning.
NOTICEABLE_MOVE = 0.01
# In sizes of the body. A piece that settles further than this is falling or sliding, not resting.
MAX_SETTLING_MOVE = 0.5
# This bounds the time that settling takes, since a piece that falls never comes to rest.
MAX_SETTLING_STEPS = 200
# As a fraction of one step's free fall. Settling ends when no node moves further.
SETTLING_TOLERANCE = 1e-4

# The shapes of other systems.

# The factor on the mass of a node that follows an animation. Contact then cannot move it.
KINEMATIC_MASS_RATIO = 1e8
# In seconds: the range of the step that keeps a rigid shape within its `max_give`. The shortest
# bounds a frame's time.
GIVE_STEP_RANGE = (1.0 / 2000.0, 1.0 / 24.0)
LINK_FADE_TIME = 0.1  # In seconds, for the offset of a ragdoll's link. Quicker would throw it.
# In radii. A rope that is pressed further than this from where it is gets shorter steps.
LINE_TOLERANCE = 0.1
# In seconds. Undoing a rope's give lifts what lies on it, so it must be slow beside a bounce.
LINE_FADE_TIME = 0.7
LINE_STEP_RANGE = (1.0 / 3000.0, 1.0 / 96.0)  # In seconds. The shortest bounds a frame's time.
PIN_CATCH_TIME = 0.5  # The seconds in which a pin that is keyed on brings its node home.
