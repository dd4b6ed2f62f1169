# Run with --src-bpemode bpe.
elayers: 2
upper-layers: 1
ctc-compression: true
upper-input: tokens
mt-weight: 0.3
src-noise: 0.05
subword-sampling: 0.05
tie-classifier: true

opt: muon
lr: 0.004
schedulers: lr=trapezoid
epochs: 5
