# ../asr.yaml for half the frames: no dropout, and more steps in smaller batches.
model-module: conformer
adim: 160
aheads: 4
eunits: 480
use-cnn-module: true
cnn-module-kernel: 9
transformer-input-layer: conv2d_light
elayers: 4
intermediate-ctc-layer: 2
intermediate-ctc-weight: 0.3
self-conditioning: true

mtlalpha: 1.0
dropout-rate: 0.0
transformer-attn-dropout-rate: 0.0
batch-frames-in: 4500

train-dtype: auto
opt: muon
lr: 0.006
beta2: 0.98
weight-decay: 0.1
schedulers: lr=trapezoid
lr-rise-share: 0.05
lr-fall-share: 0.6
epochs: 6
patience: 0
keep-snapshots: 1
report-interval-iters: 1000
