"""Speech synthesis: text to spectra, and spectra to sound."""
