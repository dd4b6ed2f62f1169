beam-size: 16
ctc-weight: 1.0
ngram-weight: 0.5
penalty: 1.0
