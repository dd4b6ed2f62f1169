"""BLEU, chrF, TER and error rates."""
