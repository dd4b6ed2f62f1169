"""Pretrained models from the Hugging Face hub."""
