"""Kaldi's data directories, feature tables and job launcher."""
