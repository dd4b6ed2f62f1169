# The recogniser of every system: a small hybrid CTC/attention Conformer.
model-module: conformer
adim: 96
aheads: 4
elayers: 4
eunits: 256
dlayers: 1
dunits: 256
transformer-input-layer: conv2d_light
use-cnn-module: true
cnn-module-kernel: 15
small-embeddings: true
dropout-rate: 0.1
transformer-attn-dropout-rate: 0.0

mtlalpha: 0.7
lsm-weight: 0.1
transformer-length-normalized-loss: false
batch-size: 16

opt: muon
lr: 0.004
beta2: 0.98
weight-decay: 0.1
schedulers: lr=trapezoid
lr-rise-share: 0.05
lr-fall-share: 0.6
epochs: 25
patience: 0
keep-snapshots: 1
report-interval-iters: 1000
