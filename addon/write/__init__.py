"""Tracks to keyframes and shape keys, and taking those off again."""
