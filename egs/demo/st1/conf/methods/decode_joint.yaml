beam-size: 5
ctc-weight: 0.3
maxlenratio: 0.0
