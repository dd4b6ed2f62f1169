"""Speech synthesis: its models, their training, speaking, and scoring what was spoken."""
