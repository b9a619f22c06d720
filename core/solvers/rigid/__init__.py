"""Rigid bodies, with their contacts, joints and tethers. engine.py describes the method."""
