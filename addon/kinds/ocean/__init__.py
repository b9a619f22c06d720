"""Oceans: their descriptor, reader and foam material."""
