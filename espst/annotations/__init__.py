"""Timed text and its file formats. This package does not import torch."""
