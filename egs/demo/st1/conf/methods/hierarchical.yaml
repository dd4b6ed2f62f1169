elayers: 2
upper-layers: 1
translation-ctc-weight: 0.3

opt: muon
lr: 0.004
schedulers: lr=trapezoid
ema-decay: 0.98
epochs: 5
