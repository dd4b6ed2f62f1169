unpaired-weight: 0.3
unpaired-batch-size: 16
lr: 0.002
epochs: 12
save-interval-iters: 100
