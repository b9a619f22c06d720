"""The preview, which simulates and shows each frame as it is reached, without writing a bake."""
