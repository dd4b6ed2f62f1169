beam-size: 10
penalty: 0.6
maxlenratio: 0.0
