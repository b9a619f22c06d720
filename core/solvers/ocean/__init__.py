"""A sea of waves from a wind spectrum, and the rigid bodies that float on it."""
