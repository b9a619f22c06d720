"""What a simulation depends on, and whether that has changed."""
