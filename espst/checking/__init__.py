"""Find everything that is wrong with a data set, before any training."""
