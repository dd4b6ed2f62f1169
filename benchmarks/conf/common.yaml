# The size and settings of a MuST-C model, in keys that both products read.
backend: pytorch
ngpu: 0
adim: 256
aheads: 4
elayers: 12
eunits: 2048
dlayers: 6
dunits: 2048
dropout-rate: 0.1
transformer-attn-dropout-rate: 0.0
transformer-length-normalized-loss: false
lsm-weight: 0.1
ctc_type: builtin
batch-size: 16
opt: noam
transformer-lr: 2.5
patience: 0
