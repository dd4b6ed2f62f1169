"""Training a synthesiser or a vocoder."""
