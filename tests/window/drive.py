"""Drives a real Blender window that has the zip installed: `make test-ui`.

Under `Xvfb -fbdir DIR`, set PHYSBAKE_SCREEN to DIR, and pictures of the panels are left there.
PHYSBAKE_TOURS chooses among the tours, with commas between.
"""

import os
import sys
import traceback
from importlib import import_module

import bpy

sys.path.insert(0, os.path.dirname(__file__))
screen = import_module("screen")


class Console:
    """Blender only prints an error in a panel, a handler or a timer."""

    def __init__(self):
        self.text = ""

    def write(self, text):
        self.text += text
        sys.__stderr__.write(text)

    def flush(self):
        sys.__stderr__.flush()


def script():
    sys.stderr = console = Console()
    screen.press("ESC")  # The splash screen.
    screen.area().spaces[0].show_region_ui = True
    yield 1.0
    screen.sidebar().active_panel_category = "physbake"
    screen.watch_panels()
    for tour in os.environ.get("PHYSBAKE_TOURS", "baking,tutorial,kinds").split(","):
        yield from import_module(tour).steps()
    assert "Traceback" not in console.text


def advance(steps=script()):  # noqa: B008
    try:
        return next(steps)
    except StopIteration:
        print("The window test passed")
        status = 0
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)


bpy.app.timers.register(advance, first_interval=2.0, persistent=True)
