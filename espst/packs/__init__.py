"""Packs: one file that holds a model with all that it needs."""
