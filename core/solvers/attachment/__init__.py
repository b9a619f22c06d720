"""Joints between bodies of any kinds, which know those bodies only by their shapes."""
