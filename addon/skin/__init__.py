"""Authoring skin: its layers, muscles, weights and tension map."""
