"""The tuning constants and tolerances of hair."""

# In steps a second: three to a frame at 24 fps. The air's forces are held through each step.
MIN_STEP_RATE = 72.0

# Guides.

# A guide needs two segments, since its first does not collide.
MIN_SEGMENT_COUNT = 2
# In segments: how far a node may move along its guide to lie on a tie or a pin. It is under a half,
# so that two neighbours never meet.
MAX_KNOT_SHIFT = 0.35
# In lengths of a guide's longest segment. A shorter one's rod is trusted more than its two nodes.
MIN_STEADY_LENGTH = 0.4
# A strand blends the rotations of so many guides, which is the fewest that can surround it.
GUIDES_PER_STRAND = 3
# As a fraction of the longest strand. A shorter one is never a guide, since it has no direction.
MIN_GUIDE_LENGTH = 1e-3
# In kg/m. A guide stands for a lock of hair, and Bending is relative to this mass.
LINE_DENSITY = 1e-3
# In metres: the width of that lock, for the air's drag.
LOCK_WIDTH = 1.5e-3

# Pins and ties.

# In sizes of the groom: the distance that is added between strands that are held differently.
OTHER_GROUP_DISTANCE = 10.0
# A strand whose pins are all weaker than this may follow guides that have none.
MIN_GROUPED_PIN_WEIGHT = 0.05
# The links from each node of a tie to others. Three fix a point in space.
LINKS_PER_TIED_NODE = 3

# Obstacles.

# In thicknesses: how far above a face a strand is put that would have entered it. One that only
# just misses the face stays where it is, so more would make strands flicker.
STRAND_GAP_RATIO = 0.5
MAX_GAP_RATIO = 0.2  # In lengths of an edge. A wider gap would make short edges stand up.
# The most times that one edge is turned. A crease between two faces takes several.
MAX_DEFLECTIONS = 8
# In radians, roughly: how far an edge turns to bring a deflected strand back to its place.
MAX_STEERING = 0.3
# The most strands that are asked on which side of a sheet hair grows, and the least mean of their
# answers, each of which is 1 or -1.
VOTERS, MIN_SIDE_MAJORITY = 256, 0.5

# Rods.

# In rest lengths: a segment's strain limit. It does not stretch the strands that are shown.
MAX_LENGTH_RATIO = 1.005
# In seconds: the range of the substep. The lower end bounds the time that very short strands take.
SUBSTEP_RANGE = (5e-5, 1e-3)
# The speed of sound along a guide, over sqrt(g length). More stretches less, in shorter substeps.
SOUND_SPEED_RATIO = 25.0
# In radians: a spring's angular frequency times the substep. A chain of them is stable below 1.
SPRING_PHASE = 0.55
# In substeps: the damping time of springs and joints. It damps only the shortest waves.
DAMPING_TIME = 0.25
# A joint is stable while its stiffness times this times dt^2 is below m length^2 of its segment.
JOINT_STABILITY = 8.0 * (1.0 + 2.0 * DAMPING_TIME)
# The substep suits all but this fraction of the joints. Those are softened to suit it.
SUBSTEP_QUANTILE = 0.03
# A joint's least stiffness, over the moment that it bears times the number of segments. With weaker
# joints, a strand that stands up or out would topple.
MIN_SUPPORT_RATIO = 0.7
