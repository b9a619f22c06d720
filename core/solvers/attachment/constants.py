"""The tolerances of attachments."""

# As a fraction of the larger body's size: how far the weight of both bodies may open a joint.
TOLERANCE = 0.005
ANGLE_TOLERANCE = 0.005  # In radians: how far a soft body may turn on an axis that is locked.
MIN_STEP = 1.0 / 2000.0  # In seconds. This bounds the time that a frame takes.
MAX_STEP = 1.0 / 240.0  # In seconds. A swing loses energy in proportion to the step.
# A row that neither side can move gets this fraction of the largest inverse mass, to be solvable.
REGULARISATION = 1e-9
BREAK_AVERAGING_TIME = 0.02  # In seconds. A shorter jolt breaks nothing.
STEADY_AVERAGING_TIME = 0.2  # In seconds. It is long beside a jerk, and short beside a swing.
JERK_RATIO = 2.0  # To the steady force. A load that is only let go reaches this, and cannot bounce.
PIN_SPEED = 0.6  # In sqrt(g size): how fast a pin draws a distant bone in. It would otherwise snap.
GRASP_DISTANCE = 0.05  # In sizes of the body. A pin this near to a bone holds it where it is.
BALLAST_FRACTION = 0.01  # The most by which a ballast may change a mass, an inertia or a force.
MAX_BALLAST_RATIO = 1e6  # To the mass of its node. It is as good as a pin.
BALLAST_FLATNESS = 0.1  # Three nodes that are narrower than this, over their length, are a line.
# A node that would get less gets none, so a joint on a vertex holds just that vertex.
MIN_BALLAST_WEIGHT = 0.01
# A hand is a pin to the world. These are its mass in that of its body, and a factor on TOLERANCE.
HAND_MASS, HAND_SLACK = 5.0, 30.0
