beam-size: 5
penalty: 0.6
maxlenratio: 3.0
