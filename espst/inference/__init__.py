"""Loading, averaging and decoding trained models."""
