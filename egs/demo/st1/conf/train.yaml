# A Transformer small enough to learn the demo corpus in about a minute on two cores.
model-module: transformer
adim: 96
aheads: 4
elayers: 3
eunits: 256
dlayers: 2
dunits: 256
subsampling-channels: 24
small-embeddings: true
dropout-rate: 0.0

# CTC on the English transcript teaches the encoder to hear words long before attention could.
asr-weight: 0.4
mtlalpha: 1.0
lsm-weight: 0.1
transformer-length-normalized-loss: false

batch-size: 16
opt: noam
transformer-lr: 0.4
transformer-warmup-steps: 200
epochs: 9
patience: 0
report-interval-iters: 1000
