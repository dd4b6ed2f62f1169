# A small Transformer. With 4,500 sentences, it has one embedding for both languages and the output.
model-module: transformer
adim: 128
aheads: 4
elayers: 2
eunits: 384
dlayers: 2
dunits: 384
tie-src-tgt-embedding: true
tie-classifier: true
transformer-init: xavier_uniform
dropout-rate: 0.2
transformer-attn-dropout-rate: 0.0
lsm-weight: 0.1
transformer-length-normalized-loss: false

batch-size: 48
opt: noam
transformer-lr: 0.8
transformer-warmup-steps: 500
epochs: 40
patience: 0
keep-snapshots: 1
report-interval-iters: 1000
