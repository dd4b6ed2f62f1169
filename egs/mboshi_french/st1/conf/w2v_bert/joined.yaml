# Replaces keys of ../train.yaml.
batch-frames-in: 2500
src-ngram-buckets: 30000
