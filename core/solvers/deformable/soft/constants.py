"""The tuning constants and tolerances of soft bodies."""

# Time steps.

# In steps a second: six to a frame at 24 fps. BDF2 damps the motions that a step does not resolve.
MIN_STEP_RATE = 144.0
# In elements. A body that could come this much nearer to something in a step has the step halved.
MAX_APPROACH = 0.8
# In sizes of the body: so far it may come in any case. Finer elements do not make an impact
# briefer.
MIN_APPROACH_OF_SIZE = 0.025

# Contact and pins.

# In sizes of the body. It is small enough that the gap to a floor is not seen.
THICKNESS = 1e-3
# Where it has no room to yield, its contact with a solid gives way at this many times its
# stiffness.
MAX_CONTACT_STRAIN = 2.0
# In sizes of the body: how far it may be moved to start clear, without pins and with them. Pins
# would only pull it back.
MAX_INITIAL_MOVES = (0.3, 0.02)
# As a fraction of a triangle, or of an element if that is smaller. A node that is bound this near
# to an edge of its triangle ignores the pin at the opposite corner.
EDGE_TOLERANCE = 0.1
# An inner node is never kinematic, because its nearest surface may be a pinned one far away.
MAX_INNER_PIN_WEIGHT = 0.9
# A vertex that is pinned this much more firmly than all its nodes passes its pin to the nearest.
PIN_TOLERANCE = 0.05
# In sizes. A body that starts further than this from its rest shape starts strained.
MIN_START_OFFSET = 1e-5
# Its nodes are then fitted to its mesh in so many rounds, each with so many sweeps of smoothing.
FITTING_ROUNDS, FITTING_SWEEPS = 30, 4
