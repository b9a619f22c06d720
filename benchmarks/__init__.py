"""Benchmarks: each times physbake and its peer on one scene, in one run."""
