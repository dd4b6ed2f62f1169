"""From recordings to timed text, with a trained model or with Whisper."""
