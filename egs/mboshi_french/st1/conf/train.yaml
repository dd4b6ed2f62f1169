# A small Transformer, for a short run on a CPU.
model-module: transformer
adim: 128
aheads: 4
elayers: 6
eunits: 384
dlayers: 2
dunits: 384
subsampling-channels: 32
small-embeddings: true
dropout-rate: 0.1
transformer-attn-dropout-rate: 0.0

# Four hours are too few to learn from translations alone: the Mboshi transcripts train the
# encoder through CTC, and the decoder through text translation.
asr-weight: 0.4
mtlalpha: 1.0
mt-weight: 0.2
lsm-weight: 0.1
transformer-length-normalized-loss: false

batch-size: 24
maxlen-in: 512
opt: noam
transformer-lr: 0.6
transformer-warmup-steps: 600
epochs: 8
patience: 0
report-interval-iters: 200
