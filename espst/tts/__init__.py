"""Text-to-speech (TTS): models, training, synthesis, and evaluation by ASR."""
