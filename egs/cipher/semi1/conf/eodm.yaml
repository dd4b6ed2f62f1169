unpaired-weight: 2
unpaired-batch-size: 48
batch-size: 8
dropout-rate: 0.1
lr: 0.01
epochs: 12
