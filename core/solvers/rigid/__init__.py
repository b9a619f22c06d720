"""Rigid bodies, with their contacts and joints. engine.py describes the method."""
