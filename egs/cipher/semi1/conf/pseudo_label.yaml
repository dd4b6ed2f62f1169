enc-init-mods: encoder,ctc
batch-size: 48
lr: 0.01
epochs: 4
