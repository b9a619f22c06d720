"""Ragdolls: trees of rigid links. docs/architecture.md describes the method."""
