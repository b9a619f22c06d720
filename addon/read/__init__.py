"""Reading Blender's data into the core's Scene and Source, without changing the artist's data."""
