backend: pytorch
ngpu: 0
batchsize: 0
beam-size: 10
penalty: 0.6
