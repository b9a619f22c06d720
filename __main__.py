"""`python -m physbake`."""

from .addon.cli import run

run()
