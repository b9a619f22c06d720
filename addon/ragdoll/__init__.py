"""Setting up and editing a ragdoll."""
