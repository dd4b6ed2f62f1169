"""ASR, ST, MT and language models, their model.json, and loading them."""
