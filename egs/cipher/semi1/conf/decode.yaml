beam-size: 3
ctc-weight: 1.0
