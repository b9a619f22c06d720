"""Contact between convex shapes. A pair is worked out in the space of its first shape, `a`."""
