# Run with --pretrained.
elayers: 1
opt: muon
lr: 0.002
schedulers: lr=trapezoid
epochs: 3
