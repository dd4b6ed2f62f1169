# The size of ESPnet-ST's Transformer (Inaguma et al., 2020), for one GPU.
model-module: transformer
adim: 256
aheads: 4
elayers: 12
eunits: 2048
dlayers: 6
dunits: 2048
small-embeddings: true
dropout-rate: 0.1
transformer-attn-dropout-rate: 0.0

asr-weight: 0.3
mtlalpha: 0.5
lsm-weight: 0.1
transformer-length-normalized-loss: false

batch-size: 64
maxlen-in: 512
accum-grad: 2
n-iter-processes: 2
opt: noam
transformer-lr: 2.5
transformer-warmup-steps: 25000
epochs: 30
patience: 0
keep-snapshots: 1
