"""Drives a real Blender window that has the zip installed. tools/window.py starts it.

PHYSBAKE_SCREEN is the folder of Xvfb's frame buffer, in which it leaves pictures of the panels.
PHYSBAKE_TOURS chooses among the tours, with commas between.
"""

import os
import sys
import time
import traceback
from importlib import import_module

import bpy

PATIENCE = float(os.environ.get("PHYSBAKE_PATIENCE", "200"))  # Seconds, for one wait.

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
    for tour in (
        os.environ.get("PHYSBAKE_TOURS") or "baking,worker,edits,grabbing,tutorial,menus,kinds"
    ).split(","):
        yield from import_module(tour).steps()
    assert "Traceback" not in console.text


def place_in(steps):
    inner = steps.gi_yieldfrom
    return [
        f"{steps.gi_code.co_name}:{steps.gi_frame.f_lineno}",
        *(place_in(inner) if inner else ()),
    ]


def in_turns(steps):
    """Split each pause, so that events and timers get their turns, however slow a redraw is."""
    for pause in steps:
        turns = 4 if pause >= 0.2 else 1
        yield from [pause / turns] * turns


def advance(pauses=in_turns(steps := script()), since={}):  # noqa: B006, B008
    try:
        pause = next(pauses)
        place = " > ".join(place_in(steps))
        if place not in since:
            since.clear()
        waited = time.monotonic() - since.setdefault(place, time.monotonic())
        assert waited < PATIENCE, f"stuck in {place}: {vars(screen.live.preview)}"
        return pause
    except StopIteration:
        print("The window test passed")
        status = 0
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)


bpy.app.timers.register(advance, first_interval=2.0, persistent=True)
