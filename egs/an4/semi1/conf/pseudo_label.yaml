enc-init-mods: encoder,ctc
batch-size: 16
epochs: 14
