import atexit
import os
import sys
import tempfile

from hypothesis import HealthCheck, settings

# Seeded and quick. There is no deadline, because the first example may compile a kernel.
settings.register_profile(
    "physbake",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("physbake")

# The tests' bakes must not push those of the user out of the cache folder.
os.environ["PHYSBAKE_HISTORY_DIR"] = os.path.join(tempfile.gettempdir(), "physbake-test-history")


def pytest_sessionfinish(session, exitstatus):
    """End the process before the bpy module is unloaded, which can hang."""
    if "bpy" in sys.modules:
        atexit.register(os._exit, int(exitstatus))
        atexit.register(sys.stdout.flush)  # The last to be registered runs first.
