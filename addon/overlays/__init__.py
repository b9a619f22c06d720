"""The draw handlers for the 3D viewport and the timeline."""
