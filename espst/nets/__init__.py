"""Network layers and losses, from which the models are built."""
