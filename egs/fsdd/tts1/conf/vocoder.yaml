model-module: vocoder
adim: 48
cbhg-kernels: 4
cbhg-highways: 2
dropout-rate: 0.0
low-band-hz: 2000

batch-size: 16
opt: muon
lr: 0.005
beta2: 0.98
weight-decay: 0.05
schedulers: lr=trapezoid
lr-rise-share: 0.03
lr-fall-share: 0.6
epochs: 6
