"""Dictionaries, tokenisers and Moses-style normalisation."""
