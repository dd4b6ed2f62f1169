beam-size: 5
ctc-weight: 1.0
