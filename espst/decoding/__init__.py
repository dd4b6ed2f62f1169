"""From a model and a batch to hypotheses, and from a data.json to a result JSON."""
