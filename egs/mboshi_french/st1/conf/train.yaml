# Joins the models of asr.yaml and mt.yaml, and trains the upper part on what the lower one hears.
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
upper-layers: 2
upper-input: tokens
ctc-compression: true
dlayers: 2
dunits: 480
tie-classifier: true
translation-ctc-weight: 0.3
src-ngram-buckets: 30000
transformer-length-normalized-loss: false
lsm-weight: 0.1

enc-init-mods: encoder,ctc
dec-init-mods: encoder_upper=encoder,decoder,ctc_target
freeze-mods: encoder,ctc

asr-weight: 0.3
mtlalpha: 1.0
dropout-rate: 0.1
transformer-attn-dropout-rate: 0.0
batch-frames-in: 10000
sort-by-target: true

train-dtype: auto
opt: muon
lr: 0.0015
beta2: 0.98
weight-decay: 0.1
schedulers: lr=trapezoid
lr-rise-share: 0.05
lr-fall-share: 0.6
epochs: 1
patience: 0
keep-snapshots: 1
report-interval-iters: 1000
