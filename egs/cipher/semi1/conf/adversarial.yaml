unpaired-weight: 3
unpaired-batch-size: 48
gan-units: 96
batch-size: 8
dropout-rate: 0.1
epochs: 60
save-interval-iters: 250
report-interval-iters: 250
