"""data.json, batching and loading."""
