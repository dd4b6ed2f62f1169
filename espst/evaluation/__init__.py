"""From a decoding's results to scores, and the files that hold them."""
