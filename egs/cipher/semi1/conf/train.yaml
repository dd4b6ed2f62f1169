# Each system's model, and the training of `supervised`. Only heavy dropout keeps it from learning the noise.
model-module: conformer
transformer-input-layer: linear
transformer-encoder-pos-enc-layer-type: scaled_abs_pos
adim: 128
aheads: 1
elayers: 1
eunits: 128
attention-window: 1
use-cnn-module: true
cnn-module-kernel: 9
dropout-rate: 0.5
transformer-attn-dropout-rate: 0.0
mtlalpha: 1.0

batch-size: 16
opt: muon
lr: 0.02
weight-decay: 0.1
schedulers: lr=trapezoid
lr-rise-share: 0.02
lr-fall-share: 0.8
epochs: 250
patience: 0
save-interval-iters: 250
report-interval-iters: 250
num-save-ctc: 1
