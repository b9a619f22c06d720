import pytest
from blender_scenes import reset

import physbake


@pytest.fixture(autouse=True)
def empty_scene():
    physbake.register()
    reset()
