beam-size: 12
ctc-weight: 0.3
penalty: 1.75
maxlenratio: 1.5
