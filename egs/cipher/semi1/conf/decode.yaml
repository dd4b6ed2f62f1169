beam-size: 1
ctc-weight: 1.0
