"""What goes into a simulation, and what comes out of it. Each kind has a file of its own.

Start with scene.py, for the input that stays the same, source.py for the animation, and tracks.py
for the output. Units are metres, kilograms and seconds. Positions are in world space unless a
comment says otherwise. A transform is a (4, 3) array: its x, y and z axes, and then its origin.
"""
