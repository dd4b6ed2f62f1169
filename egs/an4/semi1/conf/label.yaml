beam-size: 5
ctc-weight: 1.0
lm-weight: 0.8
penalty: 2.0
