unpaired-weight: 3
unpaired-batch-size: 48
gan-units: 96
batch-size: 8
dropout-rate: 0.1
lr: 0.01
epochs: 30
