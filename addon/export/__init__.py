"""Baking a character's actions to clips, and exporting to game engines and other programs."""
