"""From recordings to features: reading, filterbanks, normalisation and augmentation."""
