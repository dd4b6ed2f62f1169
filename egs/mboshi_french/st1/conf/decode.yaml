beam-size: 5
penalty: 0.6
maxlenratio: 0.0
