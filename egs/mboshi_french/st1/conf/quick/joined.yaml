# Replaces keys of ../train.yaml.
src-ngram-buckets: 30000
