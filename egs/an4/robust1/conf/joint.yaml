# Starts from the clean-trained recogniser and the enhancer, whose size this must repeat.
enhancer-layers: 2
enhancer-units: 128
feature-loss: l2
feature-weight: 5.0
coral-weight: 100.0
lr: 0.002
epochs: 10
