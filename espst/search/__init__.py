"""One batched beam search, which knows no model."""
