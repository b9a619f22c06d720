"""Small linear algebra, interpolation and noise."""
