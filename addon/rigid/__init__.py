"""Making rigid bodies: from shards of a mesh, and from Blender's own."""
