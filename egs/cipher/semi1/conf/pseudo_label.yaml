enc-init-mods: encoder,ctc
batch-size: 48
epochs: 4
