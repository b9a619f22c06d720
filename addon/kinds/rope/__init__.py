"""Ropes: their descriptor, readers, writers and overlay, and the tool that adds them.

A rope is a curve or a chain of edges, and each of its unbranched pieces is a strand. Each end can
have a target: an object or a bone that holds it, or a load, which is an object that hangs from it.
"""
