batchsize: 0
beam-size: 2
penalty: 0.1
maxlenratio: 0.3
lm-weight: 0.0
