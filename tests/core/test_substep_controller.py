"""The length of the substeps of a garment that its wearer drags."""

import pytest

from physbake.core.solvers.deformable.explicit.body import StableSubsteps
from physbake.core.solvers.deformable.explicit.constants import MAX_MULTIPLIER
from physbake.core.solvers.deformable.explicit.substep_controller import SubstepController

STABLE, STEP = 1e-4, 0.01


def test_substeps_start_short_under_a_wearer_and_lengthen_while_all_is_calm():
    controller, lengths = SubstepController([StableSubsteps(STABLE)], 1000, 1.0), []
    for _ in range(30):
        controller.brace()
        lengths.append(controller.schedule(STEP, True).dt)
        controller.update((0.0, 0.0), 0.0, STEP, STEP, STEP, True)
    assert lengths[0] == pytest.approx(STABLE / MAX_MULTIPLIER, rel=0.1)
    assert lengths[-1] == pytest.approx(STABLE, rel=0.1)
