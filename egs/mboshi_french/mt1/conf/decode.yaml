beam-size: 12
ctc-weight: 0.3
penalty: 1.5
maxlenratio: 1.5
