"""Losses that compare what a model hears in untranscribed speech with unpaired text."""
