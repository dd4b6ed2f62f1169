"""`espst check`: validate a data directory or a data.json before training."""
