# The upper encoder and the decoder: Mboshi characters to French. train.yaml must have their shape.
model-module: conformer
adim: 160
aheads: 4
eunits: 480
use-cnn-module: true
cnn-module-kernel: 9
elayers: 2
dlayers: 2
dunits: 480
tie-classifier: true
translation-ctc-weight: 0.3
src-ngram-buckets: 30000
transformer-length-normalized-loss: false
lsm-weight: 0.1

phrase-splicing: 0.6
src-noise: 0.05
dropout-rate: 0.15
transformer-attn-dropout-rate: 0.0
batch-size: 96
sort-by-target: true
report-bleu: false

train-dtype: auto
opt: muon
lr: 0.006
beta2: 0.98
weight-decay: 0.1
schedulers: lr=trapezoid
lr-rise-share: 0.05
lr-fall-share: 0.6
epochs: 24
patience: 0
keep-snapshots: 1
report-interval-iters: 1000
