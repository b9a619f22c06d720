"""The Flesh layer: the volume between the skin and the bones, as tetrahedra."""
