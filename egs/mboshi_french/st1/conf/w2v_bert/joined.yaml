# Replaces keys of ../train.yaml.
batch-frames-in: 2500
