"""Training on untranscribed speech and unpaired text, beside the pairs."""
