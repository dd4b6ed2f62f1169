"""Metrics for text: BLEU, chrF, TER and error rates, and MBR reranking by them."""
