"""Meshes, trees and armatures, with no notion of time."""
