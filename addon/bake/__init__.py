"""Baking: planning the stages, running them, checking for problems, and finding outdated bakes."""
