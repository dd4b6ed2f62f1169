"""Training an enhancer: alone, against a discriminator, or jointly with a speech model."""
