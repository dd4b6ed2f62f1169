# A small hybrid CTC/attention Conformer.
model-module: conformer
adim: 96
aheads: 4
elayers: 4
eunits: 256
dlayers: 1
dunits: 256
subsampling-channels: 24
transformer-encoder-pos-enc-layer-type: rel_pos
transformer-encoder-selfattn-layer-type: rel_selfattn
rel-pos-type: latest
use-cnn-module: true
cnn-module-kernel: 15
small-embeddings: true
dropout-rate: 0.1
transformer-attn-dropout-rate: 0.0

mtlalpha: 0.7
lsm-weight: 0.1
transformer-length-normalized-loss: false
report-cer: true
report-wer: true

batch-size: 16
opt: noam
transformer-lr: 0.6
transformer-warmup-steps: 500
weight-decay: 0.05
epochs: 36
patience: 0
keep-snapshots: 1
report-interval-iters: 1000
