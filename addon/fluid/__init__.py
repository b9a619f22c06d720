"""Results that change too much for a .blend: a file a frame, played by stock Blender features."""
