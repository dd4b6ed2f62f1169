unpaired-weight: 0.5
unpaired-batch-size: 16
eodm-memory: 0.98
lr: 0.002
epochs: 12
save-interval-iters: 100
