# A small CTC model that hears only what is near, and cannot tell where an utterance ends. With
# absolute positions or the convolution module, it learns the few sentences by heart.
model-module: conformer
adim: 64
aheads: 4
elayers: 3
eunits: 128
transformer-input-layer: conv2d_light
subsampling-channels: 16
transformer-encoder-pos-enc-layer-type: rel_pos
transformer-encoder-selfattn-layer-type: rel_selfattn
rel-pos-type: latest
attention-window: 4
dropout-rate: 0.1
transformer-attn-dropout-rate: 0.0
mtlalpha: 1.0

batch-size: 8
opt: muon
lr: 0.005
beta2: 0.98
weight-decay: 0.1
schedulers: lr=trapezoid
lr-rise-share: 0.05
lr-fall-share: 0.6
epochs: 80
patience: 0
save-interval-iters: 400
report-interval-iters: 400
