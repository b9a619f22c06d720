"""Moving surfaces, and the contacts that they make."""
