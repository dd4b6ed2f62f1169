"""What ESPnet1's recipes take from Kaldi, Moses and others, and espst's own never need."""
