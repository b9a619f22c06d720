"""Cloth: its descriptor and its reader. The shared mesh writers store its result."""
