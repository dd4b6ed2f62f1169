# Goes on from the enhancer.
gan-weight: 1.0
gan-conditioned: true
lr: 0.0005
epochs: 5
