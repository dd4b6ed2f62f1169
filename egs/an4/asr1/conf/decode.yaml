beam-size: 10
ctc-weight: 0.7
lm-weight: 0.3
penalty: 0.0
maxlenratio: 0.0
