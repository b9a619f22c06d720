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
