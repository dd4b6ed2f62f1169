beam-size: 10
ctc-weight: 0.7
maxlenratio: 0.0
