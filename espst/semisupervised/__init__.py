"""Learning from untranscribed speech and unpaired text."""
