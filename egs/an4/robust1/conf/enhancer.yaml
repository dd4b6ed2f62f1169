enhancer-layers: 2
enhancer-units: 128
batch-size: 16

opt: adam
lr: 0.003
schedulers: lr=trapezoid
lr-rise-share: 0.03
lr-fall-share: 0.5
epochs: 25
patience: 0
keep-snapshots: 1
report-interval-iters: 1000
