model-module: vocoder
adim: 128
cbhg-kernels: 8
cbhg-highways: 4
dropout-rate: 0.0

batch-size: 32
maxlen-in: 1000
maxlen-out: 400
opt: adam
lr: 0.001
beta2: 0.98
schedulers: lr=noam
lr-noam-warmup: 4000
epochs: 100
keep-snapshots: 2
