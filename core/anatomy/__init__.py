"""Reading a skeleton as a body: its trunk, limbs and head, and the ragdoll that suits it."""
