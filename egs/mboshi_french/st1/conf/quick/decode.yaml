# ../decode.yaml, with more trust in the n-gram model, since the recogniser is weaker.
beam-size: 12
ctc-weight: 0.3
penalty: 1.75
maxlenratio: 1.5
src-ngram-weight: 0.8
src-penalty: 1.5
