"""Jiggle bones: chains of bones on springs."""
