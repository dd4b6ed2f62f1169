# For --pretrained-model openai/whisper-tiny. A new CTC layer helps the decoder to follow the speech.
pretrained-src-lang: mdw
mtlalpha: 0.3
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
