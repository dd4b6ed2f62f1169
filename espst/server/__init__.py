"""`espst serve`: OpenAI's audio API, a page to listen and correct, and live translation."""
