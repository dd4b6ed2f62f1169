# Goes on from the clean-trained recogniser, on noisy speech and with no enhancer.
enhancer-layers: 0
