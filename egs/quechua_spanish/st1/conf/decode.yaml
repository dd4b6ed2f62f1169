beam-size: 12
ctc-weight: 0.5
penalty: 2.0
maxlenratio: 1.5
src-ngram-weight: 0.5
src-penalty: 1.0
piece-seconds: 6
