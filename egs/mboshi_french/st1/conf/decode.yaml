beam-size: 5
ctc-weight: 0.3
penalty: 1.5
maxlenratio: 1.5
