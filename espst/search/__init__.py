"""Batched beam search and its scorers, independent of any model."""
