# A Conformer for one GPU. Common Voice's clips are short, so batches are counted in frames.
model-module: conformer
adim: 256
elayers: 12
eunits: 1024
dlayers: 6
dunits: 2048
transformer-encoder-pos-enc-layer-type: rel_pos
transformer-encoder-selfattn-layer-type: rel_selfattn
rel-pos-type: latest
macaron-style: true
use-cnn-module: true
small-embeddings: true
dropout-rate: 0.1

asr-weight: 0.3
mtlalpha: 1.0
lsm-weight: 0.1
transformer-length-normalized-loss: false

batch-frames-in: 40000
n-iter-processes: 2
opt: noam
transformer-lr: 2.5
transformer-warmup-steps: 10000
epochs: 50
patience: 0
keep-snapshots: 1
