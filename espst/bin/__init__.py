"""Commands: each parses its options and calls the library."""
