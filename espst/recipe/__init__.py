"""Write a recipe for a corpus: `espst new`."""
