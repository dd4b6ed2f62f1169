layer: 1
unit: 128
dropout-rate: 0.3
opt: adam
lr: 0.005
batchsize: 32
epoch: 20
patience: 3
