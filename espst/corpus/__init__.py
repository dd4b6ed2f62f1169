"""Read a corpus from a table, subtitles or a data directory, and split it into sets."""
