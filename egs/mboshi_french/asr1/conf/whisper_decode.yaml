beam-size: 5
penalty: 0.0
maxlenratio: 0.0
