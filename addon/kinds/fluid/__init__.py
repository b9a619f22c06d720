"""Liquids, grains and smoke. They bake to a file per frame, which plays without the add-on."""
