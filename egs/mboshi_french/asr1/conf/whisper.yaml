# For --pretrained-model openai/whisper-tiny. Whisper has no CTC layer, so its decoder learns alone.
pretrained-src-lang: mdw
lsm-weight: 0.1
dropout-rate: 0.0
batch-frames-in: 2500

opt: adamw
lr: 0.002
pretrained-lr: 0.0002
pretrained-frozen-share: 0.0
beta2: 0.98
schedulers: lr=trapezoid
lr-rise-share: 0.1
lr-fall-share: 0.6
epochs: 4
patience: 0
keep-snapshots: 1
report-interval-iters: 1000
