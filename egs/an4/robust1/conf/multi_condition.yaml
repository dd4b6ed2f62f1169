# Trained on noisy speech, with no enhancer, for as many epochs as `joint` has in all.
enhancer-layers: 0
epochs: 45
