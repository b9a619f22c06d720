"""The demo scenes and Quick Effects, and the rendering of their before-and-after animations."""
