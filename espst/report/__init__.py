"""Experiments as one web page."""
