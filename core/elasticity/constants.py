"""The tuning constants and tolerances of elastic solids."""

# The material.

# The largest E / (density size^2), in 1/s^2. Such a body looks rigid, and the strain of a stiffer
# one is lost in rounding.
MAX_STIFFNESS = 2e7
# The volume at the nodes does not see one element flatten while its neighbours swell. So below this
# volume ratio an element resists by itself,
MIN_VOLUME_RATIO = 0.4
# with this multiple of its shear modulus.
COLLAPSE_STIFFNESS = 20.0
# In shear moduli. The matrix holds 1 / lambda, so lambda must not be zero.
MIN_LAME_RATIO = 1e-3
# In shear moduli. A kinematic node adds a volume to keep, but no freedom to keep it with, so a
# larger lambda there would lock the mesh.
MAX_PINNED_LAME_RATIO = 1.5
# In radians. After a Newton step this small, the error of an element's rotation is about its cube.
ROTATION_TOLERANCE = 0.02
MAX_ROTATION_STEPS = 24  # A bound for bad guesses. From the last rotation, one or two are enough.

# Threads.

MIN_PART_NODES = 500  # A smaller part is over sooner than a thread could claim it.
MAX_PARTS = 64
PART_WORK = 4096.0  # In the units of `threads.parallel_for`: a thread is woken for two parts.

# L-BFGS.

HISTORY = 6  # Pairs of a step and a change of gradient. Each costs five passes over the nodes.
# Armijo's constant: a step must gain this fraction of what the slope promises.
SUFFICIENT_DECREASE = 0.05
MAX_BACKTRACKS = 12  # Each at least halves the step. After the last, the history is dropped.
# The most searches in one iteration, while their line searches keep cutting the step short.
MAX_LINE_SEARCHES = 6
# In element sizes. After a move this long, the rotations of the nodes are taken again.
ROTATION_UPDATE_MOVE = 0.05
# A line search that keeps less than this fraction of its step shows that the matrix misleads.
OVERSHOOT_FRACTION = 0.4
# After so many of those, which cost as much as a new multigrid, one is built for the strain.
MAX_OVERSHOOTS = 15
MIN_MISLEADING_STRAIN = 0.15  # Under this, a new one would be no better.
# Multigrids are cached for so many step sizes, since the step is halved and doubled often.
MAX_CACHED_MULTIGRIDS = 3

# Multigrid.

# A level is factored if its nodes times its bandwidth are at most this many times the mesh's nodes.
# The first is for the mesh itself, where a solve then costs no more than the cycles that it spares.
MAX_FINE_BANDWIDTH, MAX_COARSE_BANDWIDTH = 64.0, 12.0
WEIGHT_SMOOTHING = 0.8  # The part of a node's weights that goes to its neighbours' aggregates.
# Of a coarse level's diagonal. An aggregate that is all but pinned would make it singular.
REGULARISATION = 1e-10
SMOOTHER_DEGREE = 4  # Of the Chebyshev polynomial, before and after the coarse correction.
SMOOTHER_RANGE = 40.0  # It damps the eigenvalues from the largest down to this fraction's inverse.
# In a short step inertia dominates, and a polynomial alone solves it. This is its highest degree,
MAX_SOLVER_DEGREE = 14
SOLVER_ERROR = 0.25  # and this the fraction of the error that it may leave.
LOW_QUANTILE = 0.3  # Of the nodes, for an estimate of the lowest eigenvalue.
LANCZOS_STEPS = 10  # For the largest eigenvalue. They fall short of it by a few per cent,
EIGENVALUE_HEADROOM = 1.1  # which this factor makes up for. Too low a bound would diverge.

# The lowest mode.

MODE_TOLERANCE = 4e-3  # The search ends when its eigenvalue falls by less than this fraction.
MAX_MODE_ITERATIONS = 60
