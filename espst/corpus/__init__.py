"""From someone's table, subtitles or data directory to a recipe."""
